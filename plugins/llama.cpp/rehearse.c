#include "rehearse.h"

#include <dlfcn.h>
#include <string.h>

#include "arguments.h"
#include "library_start.h"
#include "memory.h"
#include "redirect.h"
#include "server_start.h"
#include "stages.h"

static int start_without_server(const archreg_rehearsal* rehearsal) {
  static const char reason[] = "no llama-server of this build was found to read the arguments";
  for (const char* const* argument = rehearsal->arguments; *argument; ++argument) {
    /* It may fix the very key that the library would refuse. */
    if (strcmp(*argument, "--override-kv") == 0) return judge_nothing(rehearsal, reason);
  }
  if (!has_any_option(rehearsal->arguments)) return start_library(rehearsal, false);
  withhold_memory_verdict();
  const int code = start_library(rehearsal, false);
  if (code != 0) return code;
  rehearsal->end_stage("config", "not_judged", reason);
  rehearsal->end_stage("memory", "not_judged", reason);
  return 0;
}

int rehearse(const archreg_rehearsal* rehearsal) {
  void* library = rehearsal->engine_path ? dlopen(rehearsal->engine_path, RTLD_NOW) : NULL;
  if (!library) return judge_nothing(rehearsal, "this is an adapter, and it was given no libllama");
  use_engine(library);
  rehearsal->depend_on_variable("LLAMA_*");
  if (rehearsal->devices > 0) rehearsal->set_memory("device_count", rehearsal->devices);
  char server[PATH_MAX];
  if (!find_server(rehearsal, server)) return start_without_server(rehearsal);

  /* The server takes three times as long as the library, so it starts only where it matters.
   * One that cannot fit its context to the memory has a length of its own, and not the model's. */
  const bool is_for_this_host = !rehearsal->is_gpu_given && rehearsal->memory_budget == 0;
  if (!has_any_option(rehearsal->arguments) && is_for_this_host && can_fit_to_memory()) {
    const int code = start_library(rehearsal, true);
    if (code != NEEDS_SERVER) return code;
    enter_stage(rehearsal, NULL);
  }
  const int code = start_server(rehearsal, server);
  return code == SERVER_OF_OTHER_BUILD ? start_without_server(rehearsal) : code;
}
