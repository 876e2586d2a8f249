/* Carries a rehearsal's reports from llama-server's process to the worker's, through a pipe. */
#pragma once

#include <archreg/plugin.h>

/* In the worker: leaves the rehearsal's hardware in the environment, with that many devices. */
void export_hardware(const archreg_rehearsal* rehearsal, uint32_t devices);

/* In the server: a rehearsal with that hardware, whose reports go to `descriptor`. Its other
 * paths are null. */
const archreg_rehearsal* open_relay(int descriptor, const char* model_path,
                                    const char* const* arguments);

/* In the server: what only the worker's side of the adapter needs to know. */
typedef enum {
  OTHER_LIBRARY = 'O',
  FOLLOWING = 'F',
  DEVICE_HIDDEN = 'D',
  GPUS_DESCRIBED = 'G',
  CONCLUDED = 'C',
  TEMPLATE_TASK = 'T',
  TEMPLATE_EXCESS = 'X'
} relay_signal;
void relay(relay_signal signal);
void relay_text(relay_signal signal, const char* text);

typedef struct {
  bool has_other_library; /* The server is of another build. */
  bool is_followed;       /* It got as far as its main function, with its calls redirected. */
  bool is_device_hidden;  /* As has_hidden_a_device. */
  bool has_gpus;          /* Some were described to it. */
  bool has_begun;         /* Some stage has begun. */
  bool has_concluded;     /* The adapter ended the server, with or without a refusal. */
  char running_stage[16];
  char template_source[1024];
  char template_task[16];   /* As for watch_template. It is empty while no template runs. */
  char template_excess[64]; /* The bound that it passed. */
  char refusal[4096];       /* It alone is not passed on. */
} relayed_start;

/* In the worker: passes reports on until the server's end is closed, and closes this one. */
relayed_start pass_reports_on(int descriptor, const archreg_rehearsal* rehearsal);
