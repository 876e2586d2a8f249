/* Adds up the memory that the engine asks for: weights, and the caches of its contexts. */
#pragma once

#include <archreg/plugin.h>

/* Whether this build's server can shorten its context to suit the memory that is free. */
bool can_fit_to_memory(void);

void count_model(const void* model);
void count_weights(uint64_t bytes);

/* Buffers for tensors that are made between these two calls are the context's cache. */
void begin_counting_context(void);
void end_counting_context(const void* context);
void forget_context(const void* context);
bool has_context(void);

/* Stands for ggml_backend_alloc_ctx_tensors_from_buft. */
void* allocate_and_count(void* tensors, void* buffer_type);

/* Whether there is a cache, and it holds the same bytes for every token of the context, with no
 * sliding window and no recurrent state. */
bool has_plain_cache(void);

/* For a build in which some of the calls that the figure adds up are not seen. */
void drop_weights_figure(void);
void drop_cache_figures(void);

void report_memory(const archreg_rehearsal* rehearsal);
