/* Keeps the contexts that the launch has, and has the engine create them again in other sizes. */
#pragma once

#include "ledger.h"
#include "redirect.h"

typedef struct {
  holding at[HOST + 1];
} holdings;

holdings all_held(void);

/* `before` is what was held before it was created. The first is the main model's. */
void keep_context(void* context, void* model, opaque_params params, holdings before);
void forget_context(const void* context);
void forget_contexts(void);

typedef struct {
  uint32_t tokens, slots;
} context_size;

/* What each place would hold if the launch had asked for `size`, which gets the engine's rounding.
 * Returns false if the engine creates no such context. */
bool measure_contexts(context_size* size, holdings* held);
