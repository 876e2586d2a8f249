/* Keeps account of ggml's buffers: where each lies, and what it is for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A place is the index of a GPU, or HOST. llama.cpp uses no more GPUs than this. */
enum { MOST_GPUS = 16, HOST = MOST_GPUS };

typedef struct {
  uint64_t weights, cache, batch;
  uint64_t mapped;    /* The weights that stay in their file. */
  uint64_t ungranted; /* The batch's buffers that this host's kernel would not even promise. */
} holding;

/* The weights that were allocated at a place. A first layer is INT_MAX where there is none. */
typedef struct {
  uint64_t largest_bytes, layer_bytes, expert_bytes;
  int first_layer, first_expert_layer, last_layer;
} weight_layout;

/* Null on success, or the name of what this build does in an unknown way. */
const char* open_ledger(void);

holding held_at(int place);
uint64_t bytes_at(int place);
weight_layout layout_at(int place);

/* A buffer of `buffer_type` that works as the CPU's do, and counts against `place`. */
void* allocate_at(int place, void* buffer_type, size_t size);

/* Whether the buffer was counted. Its tensors then have addresses in this process. */
bool is_in_ledger(const void* buffer);

/* Tensors that get their buffers while a context is being created are its cache. */
void set_creating_context(bool is_creating);

/* Whether some cache holds anything but keys and values. */
bool has_recurrent_state(void);

/* What one layer's quantised keys and values would take in F16, at most. */
uint64_t dequantised_layer_bytes(void);
