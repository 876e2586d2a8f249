#include "savings.h"

#include <inttypes.h>
#include <stdio.h>

#include "arguments.h"
#include "balance.h"
#include "contexts.h"
#include "hardware.h"
#include "memory.h"
#include "proposals.h"

enum {
  USUAL_BATCH = 512,
  LEAST_BATCH = 128, /* Below this, prompts are read several times more slowly. */
  MOST_MEASUREMENTS = 8
};

static uint32_t size_of(const memory_limit* limit, const char* getter) {
  uint32_t (*get)(const void*) = needed_function(getter);
  return get(limit->context);
}

static int32_t model_size_of(const memory_limit* limit, const char* getter) {
  ENGINE_FUNCTION(const void*, llama_get_model, const void*);
  int32_t (*get)(const void*) = needed_function(getter);
  return get(llama_get_model(limit->context));
}

static uint32_t present_length(const memory_limit* limit) { return size_of(limit, "llama_n_ctx"); }

static uint32_t length_of_slot(const memory_limit* limit) {
  if (engine_function("llama_n_ctx_seq")) return size_of(limit, "llama_n_ctx_seq");
  return present_length(limit) / size_of(limit, "llama_n_seq_max");
}

static double room_at_present(const memory_limit* limit) {
  return (double)limit->bytes - (double)limit->unpacking_bytes;
}

/* A size, and by how many bytes the fullest place is then over the limit. */
typedef struct {
  double tokens, excess;
} measurement;

static measurement weigh(const memory_limit* limit, uint32_t tokens, const holdings* held) {
  int64_t most = 0;
  for (int place = limit->first; place <= limit->last; ++place) {
    const holding* here = &held->at[place];
    const int64_t bytes = (int64_t)(here->weights + here->cache + here->batch);
    if (bytes > most) most = bytes;
  }
  const double unpacking = (double)limit->unpacking_bytes * tokens / present_length(limit);
  return (measurement){tokens, (double)(most - limit->bytes) + unpacking};
}

static bool measure(const memory_limit* limit, context_size size, measurement* result) {
  holdings held;
  if (!measure_contexts(&size, &held)) return false;
  *result = weigh(limit, size.tokens, &held);
  return true;
}

static holding most_held(const memory_limit* limit) {
  holding most = {0};
  for (int place = limit->first; place <= limit->last; ++place) {
    const holding held = held_at(place);
    if (held.weights > most.weights) most.weights = held.weights;
    if (held.cache > most.cache) most.cache = held.cache;
  }
  return most;
}

static bool do_weights_fit(const memory_limit* limit) {
  return (int64_t)most_held(limit).weights < limit->bytes;
}

/* More than the model was trained with is of use only to a launch that stretches its positions. */
static double longest_useful(const memory_limit* limit, const char* const* arguments) {
  const double trained = model_size_of(limit, "llama_model_n_ctx_train");
  const bool is_stretched =
      option_value(arguments, "--rope-scale,--rope-freq-scale,--rope-freq-base", "ROPE_SCALE") ||
      option_value(arguments, "--rope-scaling", "ROPE_SCALING_TYPE");
  if (is_stretched || trained <= 0) return UINT32_MAX;
  return trained * present_length(limit) / length_of_slot(limit);
}

static double whole_steps(double tokens) {
  return tokens < CONTEXT_STEP ? CONTEXT_STEP
                               : (double)((uint64_t)tokens & -(uint64_t)CONTEXT_STEP);
}

/* The need is nearly a straight line, so each guess lies on the one through the last two sizes. */
static uint64_t longest_fitting_context(const memory_limit* limit, const char* const* arguments) {
  const double cache = (double)most_held(limit).cache;
  if (!do_weights_fit(limit) || cache == 0) return 0;
  const holdings held = all_held();
  const double useful = longest_useful(limit, arguments);
  measurement last = weigh(limit, present_length(limit), &held);
  double slope = cache / last.tokens;
  double fitting = 0;
  double too_long = last.tokens;
  for (int count = 0; count < MOST_MEASUREMENTS && slope > 0 && fitting < useful; ++count) {
    double guess = last.tokens - last.excess / slope;
    if (guess > too_long - 1) guess = too_long - 1;
    guess = whole_steps(guess < useful ? guess : useful);
    if (guess <= fitting && last.excess > 0) guess = whole_steps((fitting + too_long) / 2);
    measurement next;
    if (guess <= fitting || guess >= too_long ||
        !measure(limit, (context_size){(uint32_t)guess, UINT32_MAX}, &next)) {
      break;
    }
    if (next.excess <= 0) fitting = next.tokens;
    if (next.excess > 0) too_long = guess;
    /* The engine may round two guesses up to one size, a whole step for each slot. */
    if (next.tokens == last.tokens) {
      const double slots = size_of(limit, "llama_n_seq_max");
      too_long = next.tokens - CONTEXT_STEP * slots + 1;
      continue;
    }
    slope = (last.excess - next.excess) / (last.tokens - next.tokens);
    last = next;
  }
  return (uint64_t)fitting;
}

/* An estimate: the batch's buffers are in proportion to its tokens. Without flash attention, most
 * of them are each head's scores, which lie where the logits will. */
static bool fits_with_batch(const memory_limit* limit, uint32_t tokens, bool gains_flash) {
  const double present = size_of(limit, "llama_n_ubatch");
  const double scores = (double)model_size_of(limit, "llama_model_n_head") * length_of_slot(limit) *
                        present * sizeof(float);
  for (int place = limit->first; place <= limit->last; ++place) {
    const holding held = held_at(place);
    double batch = (double)held.batch;
    const double usual_batch = (double)MIB * present / 2;
    if (gains_flash && batch > usual_batch)
      batch = batch - scores > usual_batch ? batch - scores : usual_batch;
    if ((double)(held.weights + held.cache) + batch * tokens / present > room_at_present(limit))
      return false;
  }
  return true;
}

bool is_batch_to_blame(const archreg_rehearsal* rehearsal, const memory_limit* limit) {
  const uint32_t present = size_of(limit, "llama_n_ubatch");
  return fits_with_batch(limit, present < USUAL_BATCH ? present : USUAL_BATCH,
                         lacks_flash_attention(rehearsal));
}

/* The largest batch from the present one down with which all fits, or 0. */
static uint32_t fitting_batch(const memory_limit* limit, bool gains_flash) {
  uint32_t tokens = size_of(limit, "llama_n_ubatch");
  while (!fits_with_batch(limit, tokens, gains_flash)) {
    if (tokens <= LEAST_BATCH) return 0;
    uint32_t smaller = LEAST_BATCH;
    while (2 * smaller < tokens) smaller *= 2;
    tokens = smaller;
  }
  return tokens;
}

static void propose_batch(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                          bool is_context_fair) {
  const uint32_t present = size_of(limit, "llama_n_ubatch");
  const bool lacks_flash = lacks_flash_attention(rehearsal);
  const uint32_t plain = fitting_batch(limit, false);
  const uint32_t flashed = lacks_flash ? fitting_batch(limit, true) : 0;
  if (flashed == present) {
    propose(rehearsal, TRY, "%s", with_flash_attention());
  } else if (flashed > 0 && plain < USUAL_BATCH && flashed > plain) {
    propose(rehearsal, TRY, "%s --ubatch-size %" PRIu32, with_flash_attention(), flashed);
  }
  if (plain > 0 && plain < present) {
    propose(rehearsal, TRY, "--ubatch-size %" PRIu32, plain);
  } else if (!is_context_fair && present > LEAST_BATCH) {
    propose(rehearsal, TRY, "--ubatch-size %d", present > USUAL_BATCH ? USUAL_BATCH : LEAST_BATCH);
  }
}

/* Each slot has a recurrent state or a sliding window of its own, however short the context. */
static void propose_fewer_slots(const archreg_rehearsal* rehearsal, const memory_limit* limit) {
  const uint32_t length = present_length(limit);
  for (uint32_t slots = size_of(limit, "llama_n_seq_max") / 2; slots > 0; slots /= 2) {
    const uint64_t fair = (uint64_t)FAIR_CONTEXT * slots;
    const context_size size = {fair < length ? (uint32_t)fair : length, slots};
    measurement fewer;
    if (!measure(limit, size, &fewer) || fewer.excess > 0) continue;
    propose(rehearsal, TRY, "--parallel %" PRIu32, slots);
    return;
  }
}

static bool has_own_context(const archreg_rehearsal* rehearsal) {
  return option_value(rehearsal->arguments, "--ctx-size,-c", "CTX_SIZE") != NULL;
}

/* The engine's own way to a fair context is to leave some layers on the CPU. */
static bool would_be_helped_by_fit(const archreg_rehearsal* rehearsal, const memory_limit* limit) {
  const char* const* arguments = rehearsal->arguments;
  return limit->first != HOST && option_value(arguments, "--fit,-fit", "FIT") &&
         !has_own_context(rehearsal) &&
         !option_value(arguments, "--n-gpu-layers,--gpu-layers,-ngl", "N_GPU_LAYERS");
}

static void propose_economies(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                              uint64_t longest) {
  if (!do_weights_fit(limit)) return;
  const bool is_context_fair = longest >= FAIR_CONTEXT;
  if (has_option(rehearsal->arguments, "--swa-full", "SWA_FULL"))
    propose(rehearsal, TRY, "!--swa-full !LLAMA_ARG_SWA_FULL");
  if (!is_context_fair && !has_plain_cache(limit->context)) propose_fewer_slots(rehearsal, limit);
  if (!is_context_fair && would_be_helped_by_fit(rehearsal, limit))
    propose(rehearsal, TRY, "--fit on");
  propose_batch(rehearsal, limit, is_context_fair);
}

/* Experts are the least used weights. A batch copies one layer's back to the GPU as it goes. */
static void propose_experts_on_cpu(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                                   const char* context) {
  const int32_t layers = model_size_of(limit, "llama_model_n_layer");
  double needed_layers = 0;
  for (int place = limit->first; place <= limit->last; ++place) {
    const weight_layout layout = layout_at(place);
    const int count = layout.last_layer - layout.first_expert_layer + 1;
    const double excess = (double)bytes_at(place) - room_at_present(limit);
    if (excess <= 0) continue;
    if (layout.expert_bytes == 0) return;
    const double moved = excess / ((double)layout.expert_bytes / count) + 1;
    if (moved > count) return;
    if (layout.first_expert_layer + moved > needed_layers)
      needed_layers = layout.first_expert_layer + moved;
  }
  const int32_t count = (int32_t)needed_layers + 1;
  propose(rehearsal, RESORT, "--n-cpu-moe %" PRId32 "%s", count < layers ? count : layers, context);
}

/* The largest tensor is the output's. It stays, or else a batch copies it back. */
static void propose_layers_on_cpu(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                                  const char* context) {
  const int32_t layers = model_size_of(limit, "llama_model_n_layer");
  int first_layer = layers;
  double share = 1;
  for (int place = limit->first; place <= limit->last; ++place) {
    const holding held = held_at(place);
    const weight_layout layout = layout_at(place);
    if (layout.first_layer < first_layer) first_layer = layout.first_layer;
    const double largest = (double)layout.largest_bytes;
    const double in_layers = (double)(held.weights + held.cache) - largest;
    const double room = room_at_present(limit) - (double)held.batch - largest;
    if (in_layers > 0 && room / in_layers < share) share = room / in_layers;
  }
  const uint32_t batch = size_of(limit, "llama_n_ubatch");
  if (share <= 0 && batch > USUAL_BATCH) {
    propose(rehearsal, RESORT, "--ubatch-size %d", USUAL_BATCH);
  } else {
    propose(rehearsal, RESORT, "--n-gpu-layers %d%s",
            share > 0 ? (int)(share * (layers - first_layer)) : 0, context);
  }
}

static void propose_offloading(const archreg_rehearsal* rehearsal, const memory_limit* limit) {
  /* --fit would fill with context whatever room is made, and take no account of the split. */
  char context[32] = "";
  if (can_fit_to_memory() && !has_own_context(rehearsal))
    snprintf(context, sizeof context, " --ctx-size %" PRIu32, present_length(limit));
  propose_experts_on_cpu(rehearsal, limit, context);
  propose_layers_on_cpu(rehearsal, limit, context);
}

/* Returns whether another split keeps so much more that the present one's context is no guide. */
static bool propose_balance(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                            uint64_t longest) {
  const balanced_split split = balance_layers(limit);
  if (split.tokens <= longest || split.tokens > longest_useful(limit, rehearsal->arguments))
    return false;
  if (split.tokens < present_length(limit) && split.tokens < FAIR_CONTEXT) return false;
  if (split.tokens == present_length(limit) && has_own_context(rehearsal)) {
    propose(rehearsal, TRY, "--tensor-split %s", split.shares);
  } else {
    propose(rehearsal, TRY, "--tensor-split %s --ctx-size %" PRIu32, split.shares, split.tokens);
  }
  if (longest >= FAIR_CONTEXT) propose(rehearsal, TRY, "--ctx-size %" PRIu64, longest);
  return true;
}

void report_savings(const archreg_rehearsal* rehearsal, const memory_limit* limit,
                    bool has_options) {
  const uint64_t longest = longest_fitting_context(limit, rehearsal->arguments);
  const bool is_unbalanced = has_options && propose_balance(rehearsal, limit, longest);
  if (longest > 0 && !is_unbalanced) rehearsal->set_memory("max_context_length", longest);
  if (!has_options) return;
  propose_economies(rehearsal, limit, longest);
  if (limit->first != HOST) propose_offloading(rehearsal, limit);
}

static void propose_mapping(const archreg_rehearsal* rehearsal, holding held) {
  if (held.mapped > 0) {
    propose(rehearsal, TRY, "--no-repack");
  } else {
    propose(rehearsal, TRY,
            "!--no-mmap !--direct-io !-dio !LLAMA_ARG_NO_MMAP !LLAMA_ARG_MMAP !LLAMA_ARG_DIO");
  }
}

void propose_for_own_host(const archreg_rehearsal* rehearsal, const void* context) {
  const memory_limit host = {context};
  const holding held = held_at(HOST);
  const uint64_t copied = held.weights - held.mapped;
  /* Less than this is not worth a rehearsal, whatever the host lacks. */
  const uint64_t least = 64 * MIB;
  if (copied > least && copied >= held.cache) propose_mapping(rehearsal, held);
  if (held.ungranted > 0 && lacks_flash_attention(rehearsal))
    propose(rehearsal, TRY, "%s", with_flash_attention());
  const double shorter = whole_steps(present_length(&host) * 0.75);
  if (held.cache > least && shorter >= FAIR_CONTEXT)
    propose(rehearsal, TRY, "--ctx-size %.0f", shorter);
  if (copied > least && copied < held.cache) propose_mapping(rehearsal, held);
  if (held.ungranted > 0 && size_of(&host, "llama_n_ubatch") > LEAST_BATCH)
    propose(rehearsal, TRY, "--ubatch-size %" PRIu32, size_of(&host, "llama_n_ubatch") / 4);
}
