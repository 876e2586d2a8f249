/* Lets the engine start as usual, but with nothing behind its tensors: weights are not read,
 * buffers get addresses without memory, and matrices are not multiplied. */
#pragma once

#include <stdbool.h>

void hollow_out_engine(void);

/* For a backend that is loaded later. `address` lies in it. */
void hollow_out_backend(const void* address);

/* Whether the system refused even addresses, which is no fault of the model's. */
bool has_run_out_of_addresses(void);

/* Whether the engine was asked to check the weights' values, which a skeleton lacks. */
bool has_skipped_values(void);
