/* Stands in for running a graph. The CPU backend aborts on types that an operation lacks, such as
 * a norm's weights in F16, and it does so only when the server warms the model up. */
#pragma once

#include <stdbool.h>

/* Runs each kind of operation once, on zeros, and returns GGML_STATUS_SUCCESS. */
int try_kernels(void* scheduler, void* graph);

/* A new ggml_context with room for a few tensors without data, and a small graph. */
void* small_context(void);

/* Whether a graph came, and this build gave no way to run its operations one by one. */
bool has_untried_kernels(void);
