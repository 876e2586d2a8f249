#include "relay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A report is one letter and five fields, each of which ends with a null byte. */
enum { FIELD_COUNT = 5 };
enum {
  BEGIN_STAGE = 'b',
  END_STAGE = 'e',
  MEMORY = 'm',
  GPU = 'g',
  KV_AVAILABLE = 'k',
  TOO_CLOSE = 'c',
  PARAMETERS = 'p',
  TENSOR = 't',
  FACT = 'f',
  SERVING = 's',
  FILE_INPUT = 'i',
  VARIABLE_INPUT = 'v',
  REFUSAL = 'r',
};

#define GPU_NAME_VARIABLE "ARCHREG_GPU_NAME"
#define GPU_BYTES_VARIABLE "ARCHREG_GPU_BYTES"
#define GPU_COUNT_VARIABLE "ARCHREG_GPU_COUNT"
#define BUDGET_VARIABLE "ARCHREG_BUDGET_BYTES"

static FILE* pipe_to_worker;

/* A negative number travels as the unsigned one with the same bits. */
typedef struct {
  char digits[24];
} decimal_text;

static decimal_text decimal(uint64_t value) {
  decimal_text text;
  snprintf(text.digits, sizeof text.digits, "%" PRIu64, value);
  return text;
}

static uint64_t number(const char* text) { return text ? strtoull(text, NULL, 10) : 0; }

static void send_fields(int kind, const char* const fields[FIELD_COUNT]) {
  flockfile(pipe_to_worker);
  putc(kind, pipe_to_worker);
  for (int i = 0; i < FIELD_COUNT; ++i) {
    fputs(fields[i] ? fields[i] : "", pipe_to_worker);
    putc('\0', pipe_to_worker);
  }
  fflush(pipe_to_worker);
  funlockfile(pipe_to_worker);
}

#define SEND(kind, ...) send_fields(kind, (const char* [FIELD_COUNT]){__VA_ARGS__})

static void begin_stage(const char* stage) { SEND(BEGIN_STAGE, stage); }

static void end_stage(const char* stage, const char* outcome, const char* reason) {
  SEND(END_STAGE, stage, outcome, reason);
}

static void set_memory(const char* figure, uint64_t value) {
  SEND(MEMORY, figure, decimal(value).digits);
}

static void set_gpu(const char* name, uint64_t bytes, const char* origin) {
  SEND(GPU, name, decimal(bytes).digits, origin);
}

static void set_kv_available(int64_t bytes) { SEND(KV_AVAILABLE, decimal(bytes).digits); }

static void too_close(uint64_t needed, int64_t available, uint64_t error) {
  SEND(TOO_CLOSE, decimal(needed).digits, decimal(available).digits, decimal(error).digits);
}

static void set_parameters(uint64_t loaded, uint64_t total) {
  SEND(PARAMETERS, decimal(loaded).digits, decimal(total).digits);
}

static void add_tensor(const char* fault, const char* name, const char* found_shape,
                       const char* expected_shape) {
  SEND(TENSOR, fault, name, found_shape, expected_shape);
}

static void report_serving(const char* const* fields) {
  const char* padded[FIELD_COUNT] = {0};
  for (int i = 0; i < FIELD_COUNT && fields[i]; ++i) padded[i] = fields[i];
  send_fields(SERVING, padded);
}

static void set_fact(const char* fact, const char* text) { SEND(FACT, fact, text); }
static void depend_on_file(const char* path) { SEND(FILE_INPUT, path); }
static void depend_on_variable(const char* name) { SEND(VARIABLE_INPUT, name); }

static int refuse(const char* message) {
  SEND(REFUSAL, message);
  return 1;
}

void relay(relay_signal signal) { SEND(signal, NULL); }
void relay_text(relay_signal signal, const char* text) { SEND(signal, text); }

void export_hardware(const archreg_rehearsal* rehearsal, uint32_t devices) {
  setenv(GPU_NAME_VARIABLE, rehearsal->is_gpu_given ? rehearsal->gpu_name : "", 1);
  setenv(GPU_BYTES_VARIABLE, decimal(rehearsal->gpu_bytes).digits, 1);
  setenv(GPU_COUNT_VARIABLE, decimal(devices).digits, 1);
  setenv(BUDGET_VARIABLE, decimal(rehearsal->memory_budget).digits, 1);
}

const archreg_rehearsal* open_relay(int descriptor, const char* model_path,
                                    const char* const* arguments) {
  static archreg_rehearsal rehearsal = {.size = sizeof rehearsal,
                                        .begin_stage = begin_stage,
                                        .end_stage = end_stage,
                                        .set_memory = set_memory,
                                        .set_parameters = set_parameters,
                                        .add_tensor = add_tensor,
                                        .set_fact = set_fact,
                                        .depend_on_file = depend_on_file,
                                        .depend_on_variable = depend_on_variable,
                                        .refuse = refuse,
                                        .set_gpu = set_gpu,
                                        .set_kv_available = set_kv_available,
                                        .too_close = too_close,
                                        .report_serving = report_serving};
  rehearsal.model_path = model_path;
  rehearsal.arguments = arguments;
  rehearsal.gpu_name = getenv(GPU_NAME_VARIABLE);
  rehearsal.is_gpu_given = rehearsal.gpu_name && *rehearsal.gpu_name;
  rehearsal.gpu_bytes = number(getenv(GPU_BYTES_VARIABLE));
  rehearsal.devices = number(getenv(GPU_COUNT_VARIABLE));
  rehearsal.memory_budget = number(getenv(BUDGET_VARIABLE));
  pipe_to_worker = fdopen(descriptor, "w");
  return pipe_to_worker ? &rehearsal : NULL;
}

static void pass_on(int kind, char* const* fields, const archreg_rehearsal* rehearsal,
                    relayed_start* start) {
  switch (kind) {
    case OTHER_LIBRARY:
      start->has_other_library = true;
      break;
    case FOLLOWING:
      start->is_followed = true;
      break;
    case DEVICE_HIDDEN:
      start->is_device_hidden = true;
      break;
    case GPUS_DESCRIBED:
      start->has_gpus = true;
      break;
    case CONCLUDED:
      start->has_concluded = true;
      break;
    case TEMPLATE_TASK:
      snprintf(start->template_task, sizeof start->template_task, "%s", fields[0]);
      break;
    case TEMPLATE_EXCESS:
      snprintf(start->template_excess, sizeof start->template_excess, "%s", fields[0]);
      break;
    case SERVING:
      if (strcmp(fields[0], "template") == 0) {
        snprintf(start->template_source, sizeof start->template_source, "%s", fields[1]);
      }
      rehearsal->report_serving((const char* const*)fields);
      break;
    case BEGIN_STAGE:
      start->has_begun = true;
      snprintf(start->running_stage, sizeof start->running_stage, "%s", fields[0]);
      rehearsal->begin_stage(fields[0]);
      break;
    case END_STAGE:
      start->running_stage[0] = '\0';
      rehearsal->end_stage(fields[0], fields[1], *fields[2] ? fields[2] : NULL);
      break;
    case MEMORY:
      rehearsal->set_memory(fields[0], number(fields[1]));
      break;
    case GPU:
      rehearsal->set_gpu(fields[0], number(fields[1]), fields[2]);
      break;
    case KV_AVAILABLE:
      rehearsal->set_kv_available((int64_t)number(fields[0]));
      break;
    case TOO_CLOSE:
      rehearsal->too_close(number(fields[0]), (int64_t)number(fields[1]), number(fields[2]));
      break;
    case PARAMETERS:
      rehearsal->set_parameters(number(fields[0]), number(fields[1]));
      break;
    case TENSOR:
      rehearsal->add_tensor(fields[0], fields[1], fields[2], fields[3]);
      break;
    case FACT:
      rehearsal->set_fact(fields[0], fields[1]);
      break;
    case FILE_INPUT:
      rehearsal->depend_on_file(fields[0]);
      break;
    case VARIABLE_INPUT:
      rehearsal->depend_on_variable(fields[0]);
      break;
    case REFUSAL:
      snprintf(start->refusal, sizeof start->refusal, "%s", fields[0]);
      break;
    default:
      break;
  }
}

relayed_start pass_reports_on(int descriptor, const archreg_rehearsal* rehearsal) {
  relayed_start start = {0};
  FILE* reports = fdopen(descriptor, "r");
  if (!reports) {
    close(descriptor);
    return start;
  }
  char* fields[FIELD_COUNT + 1] = {0};
  size_t sizes[FIELD_COUNT] = {0};
  for (int kind = 0; (kind = getc(reports)) != EOF;) {
    int count = 0;
    while (count < FIELD_COUNT && getdelim(&fields[count], &sizes[count], '\0', reports) > 0)
      ++count;
    if (count == FIELD_COUNT) pass_on(kind, fields, rehearsal, &start);
  }
  for (int i = 0; i < FIELD_COUNT; ++i) free(fields[i]);
  fclose(reports);
  return start;
}
