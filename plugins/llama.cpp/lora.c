#include "lora.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "header.h"
#include "redirect.h"

enum { NAME_SIZE = 128, SHAPE_SIZE = 64 };

typedef struct lora {
  char part[NAME_MAX + 32];
  void* header;  /* Null if the file cannot be read. */
  void* tensors; /* Their ggml_context. */
  const void* adapter;
  bool is_in_graph;
  bool* is_applied; /* For each tensor of the header. */
  struct lora* earlier;
} lora;

static lora* latest;
static void* (*real_find_pair)(const void* adapter, const tensor* weight);

/* convert_lora_to_gguf.py takes these from the adapter's model card. */
static const char* base_of(const void* header) {
  static const char hub[] = "https://huggingface.co/";
  const char* address = text_of(header, "general.base_model.0.repo_url");
  if (address) return strncmp(address, hub, strlen(hub)) == 0 ? address + strlen(hub) : address;
  const char* name = text_of(header, "general.base_model.0.name");
  return name ? name : "";
}

static void name_part(const archreg_rehearsal* rehearsal, const lora* file) {
  rehearsal->set_fact("part", file ? file->part : "");
  rehearsal->set_fact("base", file && file->header ? base_of(file->header) : "");
}

static int64_t find_half(const lora* file, const char* weight, char half) {
  ENGINE_FUNCTION(int64_t, gguf_find_tensor, const void*, const char*);
  char name[NAME_SIZE + 16];
  snprintf(name, sizeof name, "%s.lora_%c", weight, half);
  return gguf_find_tensor(file->header, name);
}

/* A graph asks each adapter for its pair at every weight that can take one. */
static void* find_pair(const void* adapter, const tensor* weight) {
  ENGINE_FUNCTION(const char*, ggml_get_name, const tensor*);
  void* pair = real_find_pair(adapter, weight);
  lora* file = latest;
  while (file && file->adapter != adapter) file = file->earlier;
  if (!file) return pair;
  file->is_in_graph = true;
  for (const char* half = "ab"; pair && *half; ++half) {
    const int64_t index = find_half(file, ggml_get_name(weight), *half);
    if (index >= 0) file->is_applied[index] = true;
  }
  return pair;
}

void begin_lora(const archreg_rehearsal* rehearsal, const char* path) {
  ENGINE_FUNCTION(void*, gguf_init_from_file, const char*, header_params);
  static const redirection asking[] = {
      {"_ZN18llama_adapter_lora10get_weightEP11ggml_tensor", find_pair, &real_find_pair}};
  if (!latest) redirect_calls_from(engine_function("llama_log_set"), asking, COUNT(asking));
  lora* file = calloc(1, sizeof *file);
  if (!file) return;
  snprintf(file->part, sizeof file->part, "the adapter %s", basename(path));
  file->earlier = latest;
  latest = file;
  name_part(rehearsal, file);
  file->header = gguf_init_from_file(path, (header_params){true, (void*)&file->tensors});
  name_part(rehearsal, file);
}

static int64_t count_tensors_in(const lora* file) {
  ENGINE_FUNCTION(int64_t, gguf_get_n_tensors, const void*);
  return gguf_get_n_tensors(file->header);
}

void keep_lora(const archreg_rehearsal* rehearsal, const void* adapter) {
  name_part(rehearsal, NULL);
  if (!latest || !latest->header) return;
  latest->is_applied = calloc(count_tensors_in(latest) + 1, sizeof(bool));
  if (latest->is_applied) latest->adapter = adapter;
}

static const char* tensor_name(const lora* file, int64_t index) {
  ENGINE_FUNCTION(const char*, gguf_get_tensor_name, const void*, int64_t);
  return gguf_get_tensor_name(file->header, index);
}

static const tensor* half_of(const char* weight, char half) {
  ENGINE_FUNCTION(const tensor*, ggml_get_tensor, void*, const char*);
  const int64_t index = find_half(latest, weight, half);
  return index < 0 ? NULL : ggml_get_tensor(latest->tensors, tensor_name(latest, index));
}

/* The shape that the pair multiplies out to, beside that of the model's weight. */
static void report_shapes(const archreg_rehearsal* rehearsal, const void* model, const char* name) {
  const tensor* (*find_weight)(const void*, const char*) =
      engine_function("_ZNK11llama_model10get_tensorEPKc");
  const tensor* weight = find_weight ? find_weight(model, name) : NULL;
  const tensor* a = half_of(name, 'a');
  const tensor* b = half_of(name, 'b');
  if (!weight || !a || !b) return;
  const bool is_flipped = strstr(name, "token_embd.weight") != NULL;
  char found[SHAPE_SIZE];
  char expected[SHAPE_SIZE];
  snprintf(found, sizeof found, "[%" PRId64 ", %" PRId64 "]",
           is_flipped ? b->sizes[1] : a->sizes[0], is_flipped ? a->sizes[1] : b->sizes[1]);
  snprintf(expected, sizeof expected, "[%" PRId64 ", %" PRId64 "]", weight->sizes[0],
           weight->sizes[1]);
  rehearsal->add_tensor("misshapen", name, found, expected);
}

static void add_architectures(const void* model, char* message, size_t size) {
  ENGINE_FUNCTION(int32_t, llama_model_meta_val_str, const void*, const char*, char*, size_t);
  char models[NAME_SIZE] = "";
  llama_model_meta_val_str(model, "general.architecture", models, sizeof models);
  const char* own = text_of(latest->header, "general.architecture");
  const char* base = base_of(latest->header);
  const size_t used = strcspn(message, "\n");
  snprintf(message + used, size - used,
           ": the model is %s, and the adapter is for %.100s%s%.200s%s", models,
           own ? own : "no architecture", *base ? " (" : "", base, *base ? ")" : "");
}

void explain_lora(const archreg_rehearsal* rehearsal, const void* model, char* message,
                  size_t size) {
  if (!latest || !latest->header) return;
  if (strstr(message, "LoRA arch mismatch")) add_architectures(model, message, size);
  const char* quote = strstr(message, "tensor '");
  char name[NAME_SIZE];
  if (!quote || sscanf(quote, "tensor '%127[^']", name) != 1) return;
  if (strstr(quote, "has incorrect shape")) report_shapes(rehearsal, model, name);
  if (strstr(quote, "does not exist in base"))
    rehearsal->add_tensor("unexpected", name, NULL, NULL);
}

/* libllama also passes over an adapter's norms, which published adapters have and work without. So
 * those count only where there is nothing else. */
static void report_unapplied(const archreg_rehearsal* rehearsal, const lora* file) {
  const int64_t count = count_tensors_in(file);
  bool has_pairs = false;
  for (int64_t i = 0; i < count; ++i) has_pairs |= strstr(tensor_name(file, i), ".lora_") != NULL;
  if (has_pairs && !file->is_in_graph) return;
  name_part(rehearsal, file);
  for (int64_t i = 0; i < count; ++i) {
    const char* name = tensor_name(file, i);
    if (file->is_applied[i] || (has_pairs && !strstr(name, ".lora_"))) continue;
    rehearsal->add_tensor("ignored", name, NULL, NULL);
  }
  name_part(rehearsal, NULL);
}

void report_unapplied_loras(const archreg_rehearsal* rehearsal) {
  for (const lora* file = latest; file; file = file->earlier) {
    if (file->adapter) report_unapplied(rehearsal, file);
  }
}
