/* The llama.cpp adapter: takes the names from the user's libllama and confirms each by a trial
 * load. It is C so that it brings no libstdc++ of its own into the worker. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <archreg/plugin.h>

#include "trial_load.h"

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

/* libllama holds no version of its own. */
static void report_version(const archreg_host* host, void* library) {
  const char* (*ggml_version)(void) = dlsym(library, "ggml_version");
  if (!ggml_version) return;
  char version[128];
  snprintf(version, sizeof version, "ggml %s", ggml_version());
  host->set_version(version);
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

  /* The enumeration ends with LLM_ARCH_UNKNOWN. Stopping early would call the rest unsupported,
   * so a table that does not end that way is refused. */
  for (int arch = 0; arch < 4096; ++arch) {
    const char* name = name_of(arch);
    if (!name) break;
    if (strcmp(name, "(unknown)") == 0) return 0;
    if (strcmp(name, "unknown") == 0) continue;
    const trial_result result = trial_load(name);
    if (result != TRIAL_REJECTED) add_architecture(host, library, name, arch);
    if (result == TRIAL_BROKE) host->fail_architecture(name, trial_errors());
  }
  return host->fail("this llama.cpp build cannot be read: its table of names has no known end");
}

ARCHREG_PLUGIN(describe)
