#include "stages.h"

#include <string.h>

#include "redirect.h"

static const char* const stages[] = {"config", "tokenizer", "build", "weights"};
static const char* running;

bool is_in_stage(const char* stage) {
  return running && stage ? strcmp(running, stage) == 0 : running == stage;
}

void enter_stage(const archreg_rehearsal* rehearsal, const char* stage) {
  if (is_in_stage(stage)) return;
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
