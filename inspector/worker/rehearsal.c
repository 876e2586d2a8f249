#include "rehearsal.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "channel.h"

enum { REFUSED = 1 };

static atomic_bool has_refused;

typedef struct {
  char digits[24];
} decimal_text;

static decimal_text decimal(uint64_t number) {
  decimal_text text;
  snprintf(text.digits, sizeof text.digits, "%" PRIu64, number);
  return text;
}

static void begin_stage(const char* stage) {
  channel_send("progress", stage);
  channel_send("stage", stage, "running");
}

static void end_stage(const char* stage, const char* outcome, const char* reason) {
  if (reason) {
    channel_send("stage", stage, outcome, reason);
  } else {
    channel_send("stage", stage, outcome);
  }
}

static void set_memory(const char* figure, uint64_t value) {
  channel_send("memory", figure, decimal(value).digits);
}

static void set_parameters(uint64_t loaded, uint64_t total) {
  channel_send("parameters", decimal(loaded).digits, decimal(total).digits);
}

static void add_tensor(const char* fault, const char* name, const char* found_shape,
                       const char* expected_shape) {
  channel_send("tensor", fault, name, found_shape, expected_shape);
}

static void set_fact(const char* fact, const char* text) { channel_send("fact", fact, text); }
static void depend_on_file(const char* path) { channel_send("file", path); }
static void depend_on_variable(const char* name) { channel_send("variable", name); }

static int refuse(const char* message) {
  channel_send("error", message);
  has_refused = true;
  return REFUSED;
}

bool can_rehearse(const archreg_plugin* plugin) {
  const size_t needed = offsetof(archreg_plugin, rehearse) + sizeof plugin->rehearse;
  return plugin->abi_minor >= 1 && plugin->size >= needed && plugin->rehearse;
}

void rehearse_with_plugin(const archreg_plugin* plugin, const char* engine_path,
                          const rehearsal_request* request) {
  const archreg_rehearsal rehearsal = {.size = sizeof rehearsal,
                                       .engine_path = engine_path,
                                       .model_path = request->skeleton,
                                       .scratch_path = request->scratch,
                                       .arguments = request->arguments,
                                       .begin_stage = begin_stage,
                                       .end_stage = end_stage,
                                       .set_memory = set_memory,
                                       .set_parameters = set_parameters,
                                       .add_tensor = add_tensor,
                                       .set_fact = set_fact,
                                       .depend_on_file = depend_on_file,
                                       .depend_on_variable = depend_on_variable,
                                       .refuse = refuse};
  channel_send("begin", "rehearse", request->number);
  /* The plugin may have been replaced since it described itself. No stage is judged then. */
  const int code = can_rehearse(plugin) ? plugin->rehearse(&rehearsal) : 0;
  if (has_refused) return;
  if (code == 0) {
    channel_send("rehearsed");
    return;
  }
  char message[64];
  snprintf(message, sizeof message, "rehearse returned %d and gave no message", code);
  refuse(message);
}
