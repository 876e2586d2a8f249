#include "shortcuts.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "kernels.h"
#include "redirect.h"

/* Gives what sscanf would for "blk.%d.", or -1 for a text that only sscanf should judge. */
static int scan_layer(const char* text, int* layer) {
  if (*text != 'b') return *text ? 0 : -1;
  if (strncmp(text, "blk.", strlen("blk.")) != 0) return -1;
  const char* digits = text + strlen("blk.");
  int number = 0;
  int count = 0;
  for (; digits[count] >= '0' && digits[count] <= '9'; ++count) {
    if (count == 9) return -1;
    number = number * 10 + (digits[count] - '0');
  }
  if (count == 0) return -1;
  *layer = number;
  return 1;
}

__attribute__((format(scanf, 2, 3))) static int scan(const char* text, const char* format, ...) {
  va_list places;
  int matches = -1;
  if (strcmp(format, "blk.%d.") == 0) {
    va_start(places, format);
    matches = scan_layer(text, va_arg(places, int*));
    va_end(places);
  }
  if (matches >= 0) return matches;
  va_start(places, format);
  matches = vsscanf(text, format, places);
  va_end(places);
  return matches;
}

static void* (*real_reserve)(void* context, uint32_t tokens, uint32_t sequences, uint32_t outputs,
                             const void* cache, bool is_only_split, size_t* sizes);

/* The first graph that gets buffers is the largest. Later contexts are left as they are. */
static void* reserve_once(void* context, uint32_t tokens, uint32_t sequences, uint32_t outputs,
                          const void* cache, bool is_only_split, size_t* sizes) {
  ENGINE_FUNCTION(void*, ggml_new_graph_custom, void*, size_t, bool);
  static const void* first;
  static bool is_reserved;
  if (!first) first = context;
  if (context == first && (is_only_split || is_reserved))
    return ggml_new_graph_custom(small_context(), 1, false);
  is_reserved = true;
  return real_reserve(context, tokens, sequences, outputs, cache, is_only_split, sizes);
}

static int64_t (*real_find_tensor)(const void* header, const char* name);
static int64_t (*count_tensors)(const void* header);
static const char* (*tensor_name)(const void* header, int64_t index);

/* The engine's own search starts at the first tensor each time, but they are asked for in order. */
static int64_t find_tensor(const void* header, const char* name) {
  static int64_t last = -1;
  ++last;
  const bool is_next = last < count_tensors(header) && strcmp(tensor_name(header, last), name) == 0;
  if (!is_next) last = real_find_tensor(header, name);
  return last;
}

void look_up_tensors_quickly(void) {
  static const redirection searching[] = {
      {"sscanf", scan},
      {"__isoc*_sscanf", scan},
      {"gguf_find_tensor", find_tensor, &real_find_tensor},
  };
  count_tensors = needed_function("gguf_get_n_tensors");
  tensor_name = needed_function("gguf_get_tensor_name");
  redirect_calls_from(engine_function("llama_model_default_params"), searching, COUNT(searching));
}

void skip_value_tables(void) {
#ifdef __x86_64__ /* On other processors the same function also detects features. */
  static const redirection filling[] = {{"ggml_cpu_init", do_nothing}};
  redirect_calls_from(engine_function("ggml_cpu_init"), filling, COUNT(filling));
#endif
}

void skip_trial_graphs(void) {
  static const redirection reserving[] = {
      {"_ZN13llama_context13graph_reserveEjjjPK22llama_memory_context_ibPm", reserve_once,
       &real_reserve}};
  redirect_calls_from(engine_function("llama_model_default_params"), reserving, COUNT(reserving));
}
