#include "contexts.h"

#include <string.h>

enum { MOST_CONTEXTS = 4 };

/* How llama_context_params has always begun. */
typedef struct {
  uint32_t tokens, batch, micro_batch, slots;
} params_head;

typedef struct {
  void* context;
  void* model;
  opaque_params params;
  holdings taken;
} kept_context;

static kept_context kept[MOST_CONTEXTS];
static int kept_count;

holdings all_held(void) {
  holdings held;
  for (int place = 0; place <= HOST; ++place) held.at[place] = held_at(place);
  return held;
}

/* A context has no weights. A difference below zero wraps around, and back again in a sum. */
static void add_difference(holdings* sum, const holdings* more, const holdings* less) {
  for (int place = 0; place <= HOST; ++place) {
    sum->at[place].cache += more->at[place].cache - less->at[place].cache;
    sum->at[place].batch += more->at[place].batch - less->at[place].batch;
  }
}

static holdings taken_since(holdings before) {
  const holdings now = all_held();
  holdings taken = {0};
  add_difference(&taken, &now, &before);
  return taken;
}

void keep_context(void* context, void* model, opaque_params params, holdings before) {
  if (kept_count < MOST_CONTEXTS)
    kept[kept_count++] = (kept_context){context, model, params, taken_since(before)};
}

void forget_context(const void* context) {
  int count = 0;
  for (int i = 0; i < kept_count; ++i) {
    if (kept[i].context != context) kept[count++] = kept[i];
  }
  kept_count = count;
}

void forget_contexts(void) { kept_count = 0; }

/* Adds to `held` what it would take more. Returns its length, or 0. */
static uint32_t measure_one(const kept_context* own, context_size size, holdings* held) {
  ENGINE_FUNCTION(void*, llama_init_from_model, void*, opaque_params);
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  ENGINE_FUNCTION(void, llama_free, void*);
  opaque_params params = own->params;
  params_head head;
  memcpy(&head, params.bytes, sizeof head);
  head.tokens = size.tokens;
  if (size.slots < head.slots) head.slots = size.slots;
  memcpy(params.bytes, &head, sizeof head);

  const holdings before = all_held();
  set_creating_context(true);
  void* context = llama_init_from_model(own->model, params);
  set_creating_context(false);
  if (!context) return 0;
  const holdings taken = taken_since(before);
  add_difference(held, &taken, &own->taken);
  const uint32_t length = llama_n_ctx(context);
  llama_free(context);
  return length;
}

bool measure_contexts(context_size* size, holdings* held) {
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  *held = all_held();
  const uint32_t length = kept_count > 0 ? measure_one(&kept[0], *size, held) : 0;
  if (length == 0) return false;
  size->tokens = length;
  /* A draft model's context follows the main one. */
  for (int i = 1; i < kept_count; ++i) {
    const uint64_t tokens =
        (uint64_t)llama_n_ctx(kept[i].context) * length / llama_n_ctx(kept[0].context);
    const context_size own = {tokens > 0 ? (uint32_t)tokens : 1, size->slots};
    if (measure_one(&kept[i], own, held) == 0) return false;
  }
  return true;
}
