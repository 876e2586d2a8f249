/* Works out what would make a launch fit that lacks memory. */
#pragma once

#include <archreg/plugin.h>

enum {
  CONTEXT_STEP = 256, /* llama.cpp rounds each slot's context up to this. */
  FAIR_CONTEXT = 4096 /* --fit goes no lower. */
};

/* The launch must take no more than `bytes` at each place from `first` to `last`. */
typedef struct {
  const void* context; /* The main model's. */
  int first, last;
  int64_t bytes;
  uint64_t unpacking_bytes; /* So much more is kept free for the present context, in proportion. */
} memory_limit;

/* Whether the whole context fits once its batch is an ordinary one, with flash attention. */
bool is_batch_to_blame(const archreg_rehearsal* rehearsal, const memory_limit* limit);

/* Reports the longest context that fits. With `has_options`, it proposes other changes too. */
void report_savings(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                    bool has_options);

/* For a host whose free memory is weighed later, so that the excess is not known. */
void propose_for_own_host(const archreg_rehearsal* rehearsal, const void* context);
