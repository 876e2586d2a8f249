#include "stages.h"

#include <stdio.h>
#include <string.h>

#include "redirect.h"

static const char* const stages[] = {"config", "tokenizer", "build", "weights"};
static const char* running;

const char* running_stage(void) { return running; }

void enter_stage(const archreg_rehearsal* rehearsal, const char* stage) {
  if (running && stage && strcmp(running, stage) == 0) return;
  if (running) rehearsal->end_stage(running, "passed", NULL);
  running = stage;
  if (stage) rehearsal->begin_stage(stage);
}

void give_up_stage(const archreg_rehearsal* rehearsal, const char* outcome, const char* reason) {
  rehearsal->end_stage(running ? running : "config", outcome, reason);
  running = NULL;
}

int judge_nothing(const archreg_rehearsal* rehearsal, const char* reason) {
  for (size_t i = 0; i < COUNT(stages); ++i) rehearsal->end_stage(stages[i], "not_judged", reason);
  running = NULL;
  return 0;
}

int refuse_unless_for_device(const archreg_rehearsal* rehearsal, const char* message,
                             bool is_device_hidden) {
  static const char* const device_complaints[] = {
      "invalid device", "unknown buffer type", "invalid value for main_gpu",
      "RPC backend",    "RPC device",          "needs >= 1 devices",
  };
  for (size_t i = 0; is_device_hidden && i < COUNT(device_complaints); ++i) {
    if (!strstr(message, device_complaints[i])) continue;
    char reason[512];
    snprintf(reason, sizeof reason,
             "the arguments ask for a device, and only the CPU is used (%.*s)",
             (int)strcspn(message, "\n"), message);
    give_up_stage(rehearsal, "needs_device", reason);
    return 0;
  }
  return rehearsal->refuse(message);
}
