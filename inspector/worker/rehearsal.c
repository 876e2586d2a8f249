#include "rehearsal.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static decimal_text signed_decimal(int64_t number) {
  decimal_text text;
  snprintf(text.digits, sizeof text.digits, "%" PRId64, number);
  return text;
}

static uint64_t number_in(const char* text) { return strtoull(text, NULL, 10); }

/* CUDA reads the variable up to the first entry that is neither an index nor a UUID. */
static uint32_t visible_devices(uint32_t given) {
  channel_send("variable", "CUDA_VISIBLE_DEVICES");
  uint32_t listed = 0;
  for (const char* entry = getenv("CUDA_VISIBLE_DEVICES"); entry; entry = strchr(entry, ',')) {
    entry += listed > 0 ? 1 : 0;
    entry += strspn(entry, " ");
    const bool is_index = *entry >= '0' && *entry <= '9';
    if (!is_index && strncmp(entry, "GPU-", 4) != 0 && strncmp(entry, "MIG-", 4) != 0) break;
    ++listed;
  }
  return listed > 0 && (given == 0 || listed < given) ? listed : given;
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

static void set_gpu(const char* name, uint64_t bytes, const char* origin) {
  channel_send("device", name, decimal(bytes).digits, origin);
}

static void set_kv_available(int64_t bytes) {
  channel_send("memory", "kv_available_bytes", signed_decimal(bytes).digits);
}

static void too_close(uint64_t needed_bytes, int64_t available_bytes, uint64_t error_bytes) {
  channel_send("too_close", decimal(needed_bytes).digits, signed_decimal(available_bytes).digits,
               decimal(error_bytes).digits);
}

static void set_parameters(uint64_t loaded, uint64_t total) {
  channel_send("parameters", decimal(loaded).digits, decimal(total).digits);
}

static void add_tensor(const char* fault, const char* name, const char* found_shape,
                       const char* expected_shape) {
  channel_send("tensor", fault, name, found_shape, expected_shape);
}

static void report_serving(const char* const* fields) {
  enum { MOST_FIELDS = 8 };
  const char* record[MOST_FIELDS] = {"serving"};
  unsigned long count = 1;
  for (; count < MOST_FIELDS && fields[count - 1]; ++count) record[count] = fields[count - 1];
  channel_send_fields(record, count);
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
  channel_send("begin", "rehearse", request->number);
  const char* const* hardware = request->hardware;
  const uint64_t budget = number_in(hardware[BUDGET]);
  const archreg_rehearsal rehearsal = {
      .size = sizeof rehearsal,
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
      .refuse = refuse,
      .gpu_name = hardware[GPU_NAME],
      .gpu_bytes = budget != 0 ? budget : number_in(hardware[GPU_BYTES]),
      .gpu_major = (uint32_t)number_in(hardware[GPU_MAJOR]),
      .gpu_minor = (uint32_t)number_in(hardware[GPU_MINOR]),
      .is_gpu_given = strcmp(hardware[GPU_ORIGIN], "given") == 0,
      .devices = visible_devices((uint32_t)number_in(hardware[DEVICES])),
      .memory_budget = budget,
      .set_gpu = set_gpu,
      .set_kv_available = set_kv_available,
      .too_close = too_close,
      .report_serving = report_serving};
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
