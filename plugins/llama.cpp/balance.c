#include "balance.h"

#include <stdio.h>
#include <string.h>

#include "contexts.h"

/* Bytes that are a straight line over the context's length. */
typedef struct {
  double base, per_token;
} line;

typedef struct {
  line layer;
  line others[MOST_GPUS]; /* What a GPU holds whichever layers it has. */
  int gpu_count, layer_count;
} memory_model;

static double at(line bytes, double tokens) { return bytes.base + bytes.per_token * tokens; }

static line through(double tokens, double bytes, double more_tokens, double more_bytes) {
  const double slope = more_tokens > tokens ? (more_bytes - bytes) / (more_tokens - tokens) : 0;
  return (line){more_bytes - slope * more_tokens, slope};
}

static bool make_model(const memory_limit* limit, uint32_t length, memory_model* model) {
  *model = (memory_model){.gpu_count = limit->last + 1};
  weight_layout layouts[MOST_GPUS];
  for (int place = 0; place < model->gpu_count; ++place) {
    layouts[place] = layout_at(place);
    if (layouts[place].first_layer != model->layer_count) return false;
    model->layer_count = layouts[place].last_layer + 1;
  }
  context_size size = {length < FAIR_CONTEXT ? length : FAIR_CONTEXT, UINT32_MAX};
  holdings shorter;
  if (!measure_contexts(&size, &shorter)) return false;
  for (int place = 0; place < model->gpu_count; ++place) {
    const holding held = held_at(place);
    const double in_layers = (double)layouts[place].layer_bytes;
    const line cache =
        through(size.tokens, (double)shorter.at[place].cache, length, (double)held.cache);
    model->layer.base += (in_layers + cache.base) / model->layer_count;
    model->layer.per_token += cache.per_token / model->layer_count;
    line* others = &model->others[place];
    *others = through(size.tokens, (double)shorter.at[place].batch, length, (double)held.batch);
    others->base += (double)held.weights - in_layers;
    others->per_token += (double)limit->unpacking_bytes / length;
  }
  return true;
}

/* Gives each layer to the GPU with the most room. Returns whether all found some. */
static bool share_out(const memory_model* model, int64_t limit, double tokens, int* counts) {
  const double layer = at(model->layer, tokens);
  double rooms[MOST_GPUS] = {0};
  for (int place = 0; place < model->gpu_count; ++place) {
    rooms[place] = (double)limit - at(model->others[place], tokens) - layer;
    counts[place] = 1;
    if (rooms[place] < 0) return false;
  }
  for (int given = model->gpu_count; given < model->layer_count; ++given) {
    int roomiest = 0;
    for (int place = 1; place < model->gpu_count; ++place) {
      if (rooms[place] > rooms[roomiest]) roomiest = place;
    }
    ++counts[roomiest];
    rooms[roomiest] -= layer;
    if (rooms[roomiest] < 0) return false;
  }
  return true;
}

static double total_weights(const memory_limit* limit) {
  double sum = 0;
  for (int place = 0; place <= limit->last; ++place) sum += (double)held_at(place).weights;
  return sum;
}

balanced_split balance_layers(const memory_limit* limit) {
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  ENGINE_FUNCTION(uint32_t, llama_n_seq_max, const void*);
  balanced_split split = {0};
  const uint32_t length = llama_n_ctx(limit->context);
  memory_model model;
  if (limit->first != 0 || limit->last == 0 ||
      total_weights(limit) > (double)limit->bytes * (limit->last + 1) ||
      !make_model(limit, length, &model)) {
    return split;
  }
  int counts[MOST_GPUS] = {0};
  const uint32_t step = CONTEXT_STEP * llama_n_seq_max(limit->context);
  split.tokens = length;
  while (split.tokens > 0 && !share_out(&model, limit->bytes, split.tokens, counts))
    split.tokens = (split.tokens - 1) / step * step;
  /* llama.cpp counts the output as one more layer. */
  ++counts[limit->last];
  for (int place = 0; place <= limit->last; ++place) {
    const size_t used = strlen(split.shares);
    snprintf(split.shares + used, sizeof split.shares - used, "%s%d", place > 0 ? "," : "",
             counts[place]);
  }
  return split;
}
