#include "memory.h"

#include <string.h>

#include "redirect.h"

enum { MOST_CONTEXTS = 512 };

typedef struct {
  const void* context; /* Null once it has been freed. */
  uint64_t cache_bytes;
} counted_context;

static uint64_t weights_bytes;
static uint64_t pending_cache_bytes;
static counted_context contexts[MOST_CONTEXTS]; /* The first is the main model's. */
static size_t context_count;
static bool is_counting_context;
static bool has_other_state;
static bool are_weights_counted = true;
static bool are_caches_counted = true;

void drop_weights_figure(void) { are_weights_counted = false; }
void drop_cache_figures(void) { are_caches_counted = false; }

/* This function came with that feature. */
bool can_fit_to_memory(void) { return engine_function("llama_max_tensor_buft_overrides") != NULL; }

void count_weights(uint64_t bytes) { weights_bytes += bytes; }

void count_model(const void* model) {
  ENGINE_FUNCTION(uint64_t, llama_model_size, const void*);
  count_weights(llama_model_size(model));
}

static bool holds_only_keys_and_values(const void* tensors) {
  ENGINE_FUNCTION(void*, ggml_get_first_tensor, const void*);
  ENGINE_FUNCTION(void*, ggml_get_next_tensor, const void*, void*);
  ENGINE_FUNCTION(const char*, ggml_get_name, const void*);
  void* tensor = ggml_get_first_tensor(tensors);
  for (; tensor; tensor = ggml_get_next_tensor(tensors, tensor)) {
    const char* name = ggml_get_name(tensor);
    if (!strstr(name, "cache_k") && !strstr(name, "cache_v")) return false;
  }
  return true;
}

void* allocate_and_count(void* tensors, void* buffer_type) {
  ENGINE_FUNCTION(void*, ggml_backend_alloc_ctx_tensors_from_buft, void*, void*);
  ENGINE_FUNCTION(size_t, ggml_backend_buffer_get_size, void*);
  void* buffer = ggml_backend_alloc_ctx_tensors_from_buft(tensors, buffer_type);
  if (!buffer || !is_counting_context) return buffer;
  pending_cache_bytes += ggml_backend_buffer_get_size(buffer);
  if (!holds_only_keys_and_values(tensors)) has_other_state = true;
  return buffer;
}

void begin_counting_context(void) {
  is_counting_context = true;
  pending_cache_bytes = 0;
}

void end_counting_context(const void* context) {
  is_counting_context = false;
  if (context_count == MOST_CONTEXTS) return;
  contexts[context_count++] = (counted_context){context, pending_cache_bytes};
}

void forget_context(const void* context) {
  for (size_t i = 0; i < context_count; ++i) {
    if (contexts[i].context == context) contexts[i] = (counted_context){0};
  }
  while (context_count > 0 && !contexts[context_count - 1].context) --context_count;
}

bool has_context(void) { return contexts[0].context != NULL; }

bool has_plain_cache(void) {
  ENGINE_FUNCTION(const void*, llama_get_model, const void*);
  OPTIONAL_FUNCTION(int32_t, llama_model_n_swa, const void*);
  if (contexts[0].cache_bytes == 0 || has_other_state || !llama_model_n_swa) return false;
  return llama_model_n_swa(llama_get_model(contexts[0].context)) == 0;
}

void report_memory(const archreg_rehearsal* rehearsal) {
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  if (are_weights_counted) rehearsal->set_memory("weights_bytes", weights_bytes);
  if (!has_context()) return;
  uint64_t cache_bytes = 0;
  for (size_t i = 0; i < context_count; ++i) cache_bytes += contexts[i].cache_bytes;
  const uint32_t length = llama_n_ctx(contexts[0].context);
  rehearsal->set_memory("context_length", length);
  if (!are_caches_counted) return;
  rehearsal->set_memory("kv_bytes", cache_bytes);
  if (length > 0 && has_plain_cache()) {
    rehearsal->set_memory("kv_bytes_per_token", cache_bytes / length);
  }
}
