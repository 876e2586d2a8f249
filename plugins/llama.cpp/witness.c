#include "witness.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"
#include "contexts.h"
#include "described_gpu.h"
#include "header.h"
#include "hollow.h"
#include "kernels.h"
#include "ledger.h"
#include "lora.h"
#include "memory.h"
#include "shortcuts.h"
#include "stages.h"
#include "template_watch.h"
#include "tensors.h"

enum { WARNING_LEVEL = 3, ERROR_LEVEL = 4 };

static witness follower;
static char errors[4096]; /* What the engine has logged as errors in the present step. */
static char last_warning[512];
static char last_text_key[256]; /* An assertion does not tell the value that it refuses. */
static const void* main_model;
static const void* main_context;
static char draft_name[NAME_MAX + 32];
static bool is_loading_model;
static bool is_fitting;

static void* (*real_read_header)(const char* path, header_params params);
static int64_t (*real_find_key)(const void* header, const char* key);
static void* (*real_name_tensor)(void* target, const char* name);

static void enter(const char* stage) { enter_stage(follower.rehearsal, stage); }

const void* started_model(void) { return main_model; }
const void* started_context(void) { return main_context; }
bool has_context(void) { return main_context != NULL; }

static const char* logged_errors(const char* fallback) {
  size_t size = strlen(errors);
  while (size > 0 && errors[size - 1] == '\n') errors[--size] = '\0';
  return size > 0 ? errors : fallback;
}

static void fail(const char* fallback) {
  const archreg_rehearsal* rehearsal = follower.rehearsal;
  const char* message = logged_errors(fallback);
  /* The keys and the tensors' places are read in one go, before any stage can be told. */
  const bool is_about_tensors = strstr(message, "tensor") || strstr(message, "split");
  if (is_in_stage(NULL)) enter(is_about_tensors ? "weights" : "config");
  if (has_run_out_of_addresses() || tells_of_shortage(message)) {
    give_up_stage(rehearsal, "interrupted", SHORTAGE);
    follower.stop(0);
  }
  /* Like a config without its weights, a GGUF with only a vocabulary lacks files. */
  if (!main_model && count_stored_tensors() == 0 && strstr(message, "missing tensor")) {
    give_up_stage(rehearsal, "skipped", "the file holds no tensors");
    rehearsal->end_stage("build", "skipped", "the file holds no tensors");
    rehearsal->end_stage("memory", "skipped", "the file holds no tensors");
    rehearsal->end_stage("serving", "skipped", "the file holds no tensors");
    follower.stop(0);
  }
  report_tensors(rehearsal, message);
  follower.stop(rehearsal->refuse(message));
}

static void keep_error(const char* text) {
  const size_t used = strlen(errors);
  snprintf(errors + used, sizeof errors - used, "%s", text);
}

static void read_log(int level, const char* text, void* context) {
  (void)context;
  if (level == ERROR_LEVEL) keep_error(text);
  if (level == WARNING_LEVEL) snprintf(last_warning, sizeof last_warning, "%s", text);
  if (!is_loading_model) return;
  if (strncmp(text, "load_tensors:", strlen("load_tensors:")) == 0) enter("weights");
  char name[128];
  if (*text == 'm' && sscanf(text, "model has unused tensor %127s", name) == 1) {
    note_known_tensor(name);
  }
}

void lend_log(void** callback, void** context) {
  *callback = read_log;
  *context = NULL;
  is_fitting = true;
  count_fitting_trial();
}

void return_log(void* callback) {
  if (callback == read_log) is_fitting = false;
}

/* Stands for ggml_abort, which is how a failed assertion ends the engine. */
__attribute__((format(printf, 3, 4))) static void on_abort(const char* file, int line,
                                                           const char* format, ...) {
  char text[1024];
  const int used = snprintf(text, sizeof text, "%.200s:%d: ", basename(file), line);
  va_list values;
  va_start(values, format);
  vsnprintf(text + used, sizeof text - used, format, values);
  va_end(values);
  keep_error(text);
  keep_error(last_text_key);
  fail(text);
}

static void* read_header(const char* path, header_params params) {
  follower.rehearsal->set_fact("file", path);
  void* header = real_read_header(path, params);
  if (!header) return NULL;
  follower.rehearsal->set_fact("file", "");
  if (follower.see_header) follower.see_header(header);
  const char* architecture = text_of(header, "general.architecture");
  if (!main_model && architecture) follower.rehearsal->set_fact("architecture", architecture);
  note_stored_tensors(header);
  return header;
}

/* One call loads the whole model, so its stages are told by the keys that it asks for. */
static int64_t find_key(const void* header, const char* key) {
  if (is_loading_model && is_in_stage(NULL) && strstr(key, ".context_length")) enter("config");
  if (is_loading_model && strcmp(key, "tokenizer.ggml.model") == 0) enter("tokenizer");
  const char* text = text_of(header, key);
  last_text_key[0] = '\0';
  if (text && is_in_stage("config")) {
    snprintf(last_text_key, sizeof last_text_key, "\nlast read: %.100s = '%.100s'", key, text);
  }
  return real_find_key(header, key);
}

static void* name_tensor(void* target, const char* name) {
  if (is_loading_model) note_known_tensor(name);
  return real_name_tensor(target, name);
}

/* For any other buffer than the host's, the loader would clear a copy of each tensor to read into.
 */
static bool is_read_in_place(void* buffer) {
  ENGINE_FUNCTION(bool, ggml_backend_buffer_is_host, void*);
  return (is_loading_model && is_in_ledger(buffer)) || ggml_backend_buffer_is_host(buffer);
}

static void begin_step(const char* stage, const char* part) {
  errors[0] = last_warning[0] = '\0';
  stop_watching_template();
  enter(stage);
  if (*part) follower.rehearsal->set_fact("part", part);
}

static void* end_step(void* result, const char* fallback) {
  /* Some refusals are logged only as a warning. */
  if (!result && !*errors) keep_error(last_warning);
  if (!result && !is_fitting) fail(fallback);
  errors[0] = '\0';
  follower.rehearsal->set_fact("part", "");
  enter(has_context() ? "build" : NULL);
  return result;
}

/* The GPUs refuse what they cannot hold, so that the engine tries what it would instead. Where it
 * gives up, the step is taken again without a limit: the other stages are judged all the same, and
 * the figures are those of all that the launch needs. */
static void limit_gpus(void) { set_gpus_refusing(!has_run_out_of_memory()); }

static bool has_failed_at_limit(const void* result) {
  if (!set_gpus_refusing(false) || result || is_fitting) return false;
  note_out_of_memory(logged_errors("a buffer could not be allocated"));
  return true;
}

static void report_trained_length(const void* model) {
  ENGINE_FUNCTION(int32_t, llama_model_n_ctx_train, const void*);
  const int32_t length = llama_model_n_ctx_train(model);
  if (length > 0) follower.rehearsal->set_memory("model_context_length", length);
}

void* load_model(const char* path, opaque_params params) {
  ENGINE_FUNCTION(void*, llama_model_load_from_file, const char*, opaque_params);
  if (main_model) snprintf(draft_name, sizeof draft_name, "draft model %s", basename(path));
  begin_step(NULL, draft_name);
  forget_tensors();
  limit_gpus();
  is_loading_model = true;
  void* model = llama_model_load_from_file(path, params);
  is_loading_model = false;
  if (has_failed_at_limit(model)) return load_model(path, params);
  end_step(model, "failed to load model");
  if (main_model || is_fitting) return model;
  main_model = model;
  report_trained_length(model);
  follower.rehearsal->set_parameters(count_stored_tensors(), count_stored_tensors());
  return model;
}

void* create_context(void* model, opaque_params params) {
  ENGINE_FUNCTION(void*, llama_init_from_model, void*, opaque_params);
  begin_step("build", model == main_model ? "" : draft_name);
  limit_gpus();
  const holdings before = all_held();
  set_creating_context(true);
  void* context = llama_init_from_model(model, params);
  set_creating_context(false);
  if (has_failed_at_limit(context)) return create_context(model, params);
  if (context && !is_fitting) keep_context(context, model, params, before);
  if (!main_context && !is_fitting) main_context = context;
  return end_step(context, "failed to create context");
}

void free_context(void* context) {
  ENGINE_FUNCTION(void, llama_free, void*);
  if (context == main_context) main_context = NULL;
  forget_context(context);
  llama_free(context);
}

void* load_adapter(void* model, const char* path) {
  ENGINE_FUNCTION(void*, llama_adapter_lora_init, void*, const char*);
  begin_step("weights", "");
  begin_lora(follower.rehearsal, path);
  errors[0] = '\0';
  void* adapter = llama_adapter_lora_init(model, path);
  if (adapter) {
    keep_lora(follower.rehearsal, adapter);
  } else {
    explain_lora(follower.rehearsal, model, errors, sizeof errors);
  }
  return end_step(adapter, "failed to load lora adapter");
}

void* load_projector(const char* path, void* model, opaque_params params) {
  ENGINE_FUNCTION(void*, mtmd_init_from_file, const char*, void*, opaque_params);
  OPTIONAL_FUNCTION(void, mtmd_log_set, void*, void*);
  if (mtmd_log_set) mtmd_log_set(read_log, NULL);
  char part[NAME_MAX + 32];
  snprintf(part, sizeof part, "projector %s", basename(path));
  begin_step("weights", part);
  void* projector = mtmd_init_from_file(path, model, params);
  /* An older libmtmd writes its reasons to stderr, and the server then exits. */
  if (!projector && !mtmd_log_set) return NULL;
  return end_step(projector, "failed to load multimodal model");
}

int report_start(void) {
  enter(NULL);
  const archreg_rehearsal* rehearsal = follower.rehearsal;
  report_unapplied_loras(rehearsal);
  if (has_skipped_values()) {
    rehearsal->end_stage("weights", "not_judged", "checking the tensors' values needs their data");
  }
  if (has_untried_kernels()) {
    rehearsal->end_stage("build", "not_judged", "the adapter cannot try this build's kernels");
  }
  return judge_memory(rehearsal, main_context);
}

static void stop_without(const char* function) {
  char reason[256];
  snprintf(reason, sizeof reason,
           "the adapter does not know this build's internals (it does not use %s)", function);
  follower.stop(judge_nothing(follower.rehearsal, reason));
}

void follow_engine(witness new_follower) {
  static const redirection steps[] = {
      {"gguf_init_from_file", read_header, &real_read_header, .is_needed = true},
      {"gguf_find_key", find_key, &real_find_key, .is_needed = true},
      {"ggml_set_name", name_tensor, &real_name_tensor, .is_needed = true},
      {"ggml_abort", on_abort, .is_needed = true},
  };
  static const redirection loading[] = {{"ggml_backend_buffer_is_host", is_read_in_place}};
  static const redirection aborting[] = {{"ggml_abort", on_abort}};
  follower = new_follower;
  main_model = main_context = NULL;
  forget_contexts();
  on_missing_function(stop_without);
  ENGINE_FUNCTION(void, llama_log_set, void*, void*);
  hollow_out_engine();
  /* A build for CUDA usually has no BLAS, which would keep its GPUs from working as a pipeline. */
  hide_devices(follower.rehearsal->is_gpu_given ? WITHOUT_BLAS : WITH_BLAS);
  look_up_tensors_quickly();
  redirect_calls_from(llama_log_set, steps, COUNT(steps));
  redirect_calls_from(llama_log_set, loading, COUNT(loading));
  redirect_calls_from(engine_function("mtmd_init_from_file"), steps, COUNT(steps));
  redirect_calls_from(engine_function("ggml_init"), aborting, COUNT(aborting));
  redirect_calls_from(engine_function("ggml_backend_cpu_reg"), aborting, COUNT(aborting));
  llama_log_set(read_log, NULL);
  /* Builds that were linked so that ggml's own calls stay inside it would start a debugger. */
  setenv("GGML_NO_BACKTRACE", "1", 1);
}
