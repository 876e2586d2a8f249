#include "relay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A report is one letter and four fields, each of which ends with a null byte. */
enum { FIELD_COUNT = 4 };
enum {
  BEGIN_STAGE = 'b',
  END_STAGE = 'e',
  MEMORY = 'm',
  PARAMETERS = 'p',
  TENSOR = 't',
  FACT = 'f',
  FILE_INPUT = 'i',
  VARIABLE_INPUT = 'v',
  REFUSAL = 'r',
};

static FILE* pipe_to_worker;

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
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, value);
  SEND(MEMORY, figure, text);
}

static void set_parameters(uint64_t loaded, uint64_t total) {
  char texts[2][24];
  snprintf(texts[0], sizeof texts[0], "%" PRIu64, loaded);
  snprintf(texts[1], sizeof texts[1], "%" PRIu64, total);
  SEND(PARAMETERS, texts[0], texts[1]);
}

static void add_tensor(const char* fault, const char* name, const char* found_shape,
                       const char* expected_shape) {
  SEND(TENSOR, fault, name, found_shape, expected_shape);
}

static void set_fact(const char* fact, const char* text) { SEND(FACT, fact, text); }
static void depend_on_file(const char* path) { SEND(FILE_INPUT, path); }
static void depend_on_variable(const char* name) { SEND(VARIABLE_INPUT, name); }

static int refuse(const char* message) {
  SEND(REFUSAL, message);
  return 1;
}

void relay(relay_signal signal) { SEND(signal, NULL); }

const archreg_rehearsal* open_relay(int descriptor) {
  static const archreg_rehearsal rehearsal = {.size = sizeof rehearsal,
                                              .begin_stage = begin_stage,
                                              .end_stage = end_stage,
                                              .set_memory = set_memory,
                                              .set_parameters = set_parameters,
                                              .add_tensor = add_tensor,
                                              .set_fact = set_fact,
                                              .depend_on_file = depend_on_file,
                                              .depend_on_variable = depend_on_variable,
                                              .refuse = refuse};
  pipe_to_worker = fdopen(descriptor, "w");
  return pipe_to_worker ? &rehearsal : NULL;
}

static uint64_t number(const char* text) { return strtoull(text, NULL, 10); }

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
    case CONCLUDED:
      start->has_concluded = true;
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
  char* fields[FIELD_COUNT] = {0};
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
