#include "stages.h"

#include <string.h>
#include <sys/resource.h>

#include "redirect.h"

static const char* const stages[] = {"config",  "tokenizer", "build",
                                     "weights", "memory",    "serving"};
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

static int end_all(const archreg_rehearsal* rehearsal, const char* outcome, const char* reason) {
  for (size_t i = 0; i < COUNT(stages); ++i) rehearsal->end_stage(stages[i], outcome, reason);
  running = NULL;
  return 0;
}

int judge_nothing(const archreg_rehearsal* rehearsal, const char* reason) {
  return end_all(rehearsal, is_memory_capped() ? "interrupted" : "not_judged", reason);
}

int interrupt(const archreg_rehearsal* rehearsal, const char* reason) {
  return end_all(rehearsal, "interrupted", reason);
}

bool tells_of_shortage(const char* message) {
  static const char* const phrases[] = {"Cannot allocate memory", "bad_alloc",
                                        "failed to map segment",  "insufficient memory",
                                        "Too many open files",    "temporarily unavailable",
                                        "No space left",          "Disk quota exceeded"};
  for (size_t i = 0; i < COUNT(phrases); ++i) {
    if (strstr(message, phrases[i])) return true;
  }
  return is_memory_capped() && strcasestr(message, "alloc");
}

bool is_memory_capped(void) {
  struct rlimit addresses = {0};
  struct rlimit data = {0};
  getrlimit(RLIMIT_AS, &addresses);
  getrlimit(RLIMIT_DATA, &data);
  return addresses.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY;
}
