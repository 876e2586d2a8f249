#include "trial_load.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Stands in for llama_model_params, whose layout differs between builds. A struct this large is
 * passed and returned in memory, so the bytes beyond the real one are never looked at. */
typedef struct {
  _Alignas(8) unsigned char bytes[248];
} model_params;

typedef void (*log_callback)(int level, const char* text, void* context);

static void* (*load_model)(const char* path, model_params params);
static void (*free_model)(void* model);
static model_params params;
static int model_file = -1;
static char errors[1024];

/* Log levels were renumbered between builds, so errors are told by their words. */
static void keep_errors(int level, const char* text, void* context) {
  (void)level;
  (void)context;
  const size_t used = strlen(errors);
  if (strstr(text, "error") || strstr(text, "fail") || strstr(text, "no backends")) {
    snprintf(errors + used, sizeof errors - used, "%s", text);
  }
}

static unsigned char* put(unsigned char* at, const void* bytes, size_t size) {
  memcpy(at, bytes, size);
  return at + size;
}

static unsigned char* put_string(unsigned char* at, const char* text) {
  const uint64_t size = strnlen(text, 256);
  return put(put(at, &size, sizeof size), text, size);
}

static unsigned char* put_pair(unsigned char* at, const char* key, const char* value) {
  const uint32_t string_type = 8;
  return put_string(put(put_string(at, key), &string_type, sizeof string_type), value);
}

/* The smallest GGUF that passes a vocabulary-only load: no tensors and no vocabulary. */
static bool write_model(const char* architecture) {
  const uint32_t version = 3;
  const uint64_t tensors_and_pairs[] = {0, 2};
  unsigned char model[512] = "GGUF";
  unsigned char* at = put(model + 4, &version, sizeof version);
  at = put(at, tensors_and_pairs, sizeof tensors_and_pairs);
  at = put_pair(at, "general.architecture", architecture);
  put_pair(at, "tokenizer.ggml.model", "no_vocab");
  return pwrite(model_file, model, sizeof model, 0) == sizeof model;
}

trial_result trial_load(const char* architecture) {
  errors[0] = '\0';
  if (!write_model(architecture)) {
    snprintf(errors, sizeof errors, "cannot write the trial model: %m");
    return TRIAL_BROKE;
  }
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", model_file);
  void* model = load_model(path, params);
  if (model) {
    free_model(model);
    return TRIAL_LOADS;
  }
  const bool rejected = strstr(errors, "unknown model architecture") ||
                        strstr(errors, "unsupported model architecture") ||
                        strstr(errors, "cannot be used as main model");
  return rejected ? TRIAL_REJECTED : TRIAL_BROKE;
}

const char* trial_errors(void) { return errors; }

static void give_up(int signal_number) {
  (void)signal_number;
  _exit(0);
}

/* vocab_only is the first of the flags that end the struct, so it is searched for from the end.
 * In an unforeseen layout the search would reach a pointer, hence the process of its own.
 * Returns its offset, or 0. */
static int find_vocab_only(void) {
  const pid_t child = fork();
  if (child == 0) {
    signal(SIGSEGV, give_up);
    signal(SIGBUS, give_up);
    for (int offset = sizeof params - 8; offset > 0; offset -= 8) {
      if (params.bytes[offset] != 0) continue;
      params.bytes[offset] = 1;
      if (trial_load("llama") == TRIAL_LOADS) _exit(offset);
      params.bytes[offset] = 0;
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status)) return 0;
  return WEXITSTATUS(status) < (int)sizeof params ? WEXITSTATUS(status) : 0;
}

static void* find_either(void* library, const char* name, const char* older_name) {
  void* symbol = dlsym(library, name);
  return symbol ? symbol : dlsym(library, older_name);
}

const char* trial_prepare(void* library) {
  load_model = find_either(library, "llama_model_load_from_file", "llama_load_model_from_file");
  free_model = find_either(library, "llama_model_free", "llama_free_model");
  void (*set_log)(log_callback, void*) = dlsym(library, "llama_log_set");
  model_params (*default_params)(void) = dlsym(library, "llama_model_default_params");
  if (!load_model || !free_model || !set_log || !default_params) {
    return "it lacks llama.cpp's functions for loading a model, so it is not a libllama";
  }
  model_file = memfd_create("trial.gguf", MFD_CLOEXEC);
  if (model_file < 0) return "no memory file could be made for the trial model";
  set_log(keep_errors, NULL);
  params = default_params();

  const int offset = find_vocab_only();
  if (offset == 0) {
    trial_load("llama");
    return "it loads no trial model, not even of the llama architecture";
  }
  params.bytes[offset] = 1;
  if (trial_load("no-such-architecture") != TRIAL_REJECTED) {
    return "it does not reject a made-up architecture in a way that archreg recognises";
  }
  return NULL;
}
