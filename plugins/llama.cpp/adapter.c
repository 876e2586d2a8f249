/* The llama.cpp adapter: takes the names from the user's libllama and confirms each by a trial
 * load. It is C so that it brings no libstdc++ of its own into the worker. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <archreg/plugin.h>

#include "rehearse.h"
#include "trial_load.h"
#include "version.h"

/* llama.cpp's predicates on an llm_arch; a build may lack any of them. */
static const struct {
  const char* capability;
  const char* symbol;
} predicates[] = {
    {"is_recurrent", "_Z21llm_arch_is_recurrentRK8llm_arch"},
    {"is_hybrid", "_Z18llm_arch_is_hybridRK8llm_arch"},
    {"is_diffusion", "_Z21llm_arch_is_diffusionRK8llm_arch"},
};

static int cannot_read(const archreg_host* host, const char* reason) {
  char message[2048];
  snprintf(message, sizeof message, "this llama.cpp build cannot be read: %s%s%s", reason,
           trial_errors()[0] ? "; it logged: " : "", trial_errors());
  return host->fail(message);
}

static void add_architecture(const archreg_host* host, void* library, const char* name, int arch) {
  host->add_architecture(name);
  for (size_t i = 0; i < sizeof predicates / sizeof predicates[0]; ++i) {
    bool (*holds)(const int*) = dlsym(library, predicates[i].symbol);
    if (holds) host->set_bool(name, predicates[i].capability, holds(&arch));
  }
}

/* The enumeration ends with LLM_ARCH_UNKNOWN. Stopping early would call the rest unsupported, so
 * a table that does not end that way gives -1. */
static int read_names(const char* (*name_of)(int), const char* names[TRIAL_MOST_NAMES]) {
  for (int arch = 0; arch < TRIAL_MOST_NAMES; ++arch) {
    names[arch] = name_of(arch);
    if (!names[arch]) break;
    if (strcmp(names[arch], "(unknown)") == 0) return arch;
  }
  return -1;
}

static int describe(const archreg_host* host) {
  if (!host->engine_path) return host->fail("this is an adapter; use --engine llama.cpp=PATH");
  void* library = dlopen(host->engine_path, RTLD_NOW);
  if (!library) return host->fail(dlerror());
  const char* problem = trial_prepare(library);
  if (problem) return cannot_read(host, problem);
  const char* (*name_of)(int) = dlsym(library, "_Z13llm_arch_name8llm_arch");
  if (!name_of) {
    return host->fail(
        "this llama.cpp build cannot be read: it does not export llm_arch_name, so its "
        "architectures cannot be listed; build it with default symbol visibility");
  }
  report_version(host, library);

  static const char* names[TRIAL_MOST_NAMES];
  const int count = read_names(name_of, names);
  if (count < 0) {
    return host->fail("this llama.cpp build cannot be read: its table of names has no known end");
  }
  static bool is_unbuildable[TRIAL_MOST_NAMES];
  trial_find_unbuildable(host->engine_path, names, count, is_unbuildable);
  for (int arch = 0; arch < count; ++arch) {
    if (is_unbuildable[arch] || strcmp(names[arch], "unknown") == 0) continue;
    const trial_result result = trial_load(names[arch]);
    if (result != TRIAL_REJECTED) add_architecture(host, library, names[arch], arch);
    if (result == TRIAL_BROKE) host->fail_architecture(names[arch], trial_errors());
  }
  return 0;
}

ARCHREG_REHEARSING_PLUGIN(describe, rehearse)
