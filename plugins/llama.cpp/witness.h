/* Follows libllama through a start-up: tells which stage it is in, and what it says if it fails.
 * The start-up is llama-server's, or the adapter's own calls of the functions below. */
#pragma once

#include <archreg/plugin.h>

#include "redirect.h"

typedef struct {
  const archreg_rehearsal* rehearsal;
  /* Called once the engine's failure has been reported, with what `rehearse` should return. It
   * does not return. */
  void (*stop)(int code);
  /* If not null, it is shown the gguf_context of each file before the engine goes on. */
  void (*see_header)(const void* header);
} witness;

/* Also hollows the engine out and hides its devices. If this build cannot be followed, now or
 * later, it judges nothing and stops. */
void follow_engine(witness follower);

/* Each stands for one of llama.cpp's functions, and stops where that fails. */
void* load_model(const char* path, opaque_params params);
void* create_context(void* model, opaque_params params);
void free_context(void* context);
void* load_adapter(void* model, const char* path);
void* load_projector(const char* path, void* model, opaque_params params);

/* These stand for llama_log_get and llama_log_set. --fit borrows the log for each of its trials,
 * in which the model is only measured, and a failure is not the end. */
void lend_log(void** callback, void** context);
void return_log(void* callback);

/* The main model and its context, or null. */
const void* started_model(void);
const void* started_context(void);
bool has_context(void);

/* The engine has started: passes the last stage, and judges the memory. Returns what `rehearse`
 * should return. */
int report_start(void);
