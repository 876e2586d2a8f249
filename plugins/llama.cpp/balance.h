/* Shares the layers among GPUs by what each has room for. An even split leaves the last one, which
 * also has the output, fuller than the others. */
#pragma once

#include "savings.h"

typedef struct {
  uint32_t tokens;  /* The longest context with it, up to the present one. 0 if there is none. */
  char shares[128]; /* For --tensor-split. */
} balanced_split;

/* An estimate, for a launch that has all its layers on several GPUs. */
balanced_split balance_layers(const memory_limit* limit);
