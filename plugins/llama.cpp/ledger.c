#include "ledger.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "redirect.h"

enum { CPU_DEVICE = 0 };

typedef enum { BATCH, WEIGHTS, MAPPED_WEIGHTS, CACHE } purpose;
typedef void* (*allocator)(void* buffer_type, size_t size);
typedef void (*releaser)(void* buffer);

/* How a buffer type and a buffer begin. open_ledger confirms both. */
typedef struct {
  void* name;
  allocator allocate;
} buffer_type_head;
typedef struct {
  releaser release;
} buffer_head;

typedef struct entry {
  struct entry* next;
  const void* buffer;
  releaser release;
  int place;
  purpose purpose;
  uint64_t bytes;
  bool is_ungranted;
  const void* tensors; /* The ggml_context of weights, which the model keeps with their buffer. */
} entry;

static entry* entries;
static purpose present_purpose;
static allocator real_allocate;
static bool is_creating_context;
static bool has_other_state;
static uint64_t most_quantised_values;

void set_creating_context(bool is_creating) { is_creating_context = is_creating; }
bool has_recurrent_state(void) { return has_other_state; }

uint64_t dequantised_layer_bytes(void) {
  enum { KEYS_AND_VALUES = 2, F16_SIZE = 2 };
  return most_quantised_values * KEYS_AND_VALUES * F16_SIZE;
}

static entry** link_to(const void* buffer) {
  entry** link = &entries;
  while (*link && (*link)->buffer != buffer) link = &(*link)->next;
  return link;
}

bool is_in_ledger(const void* buffer) { return *link_to(buffer) != NULL; }

static void release(void* buffer) {
  entry** link = link_to(buffer);
  entry* found = *link;
  if (!found) return;
  *link = found->next;
  if (found->release) found->release(buffer);
  free(found);
}

static entry* record(buffer_head* buffer, int place, purpose kind, uint64_t bytes) {
  entry* added = malloc(sizeof *added);
  if (!added) return NULL;
  *added = (entry){entries, buffer, buffer->release, place, kind, bytes, false};
  buffer->release = release;
  return entries = added;
}

holding held_at(int place) {
  holding sum = {0};
  for (const entry* each = entries; each; each = each->next) {
    if (each->place != place) continue;
    if (each->purpose == WEIGHTS || each->purpose == MAPPED_WEIGHTS) sum.weights += each->bytes;
    if (each->purpose == MAPPED_WEIGHTS) sum.mapped += each->bytes;
    if (each->purpose == CACHE) sum.cache += each->bytes;
    if (each->purpose == BATCH) sum.batch += each->bytes;
    if (each->is_ungranted) sum.ungranted += each->bytes;
  }
  return sum;
}

uint64_t bytes_at(int place) {
  const holding held = held_at(place);
  return held.weights + held.cache + held.batch;
}

static void add_to_layout(const void* tensors, weight_layout* layout) {
  ENGINE_FUNCTION(tensor*, ggml_get_first_tensor, const void*);
  ENGINE_FUNCTION(tensor*, ggml_get_next_tensor, const void*, tensor*);
  ENGINE_FUNCTION(const char*, ggml_get_name, const tensor*);
  ENGINE_FUNCTION(size_t, ggml_nbytes, const tensor*);
  tensor* each = ggml_get_first_tensor(tensors);
  for (; each; each = ggml_get_next_tensor(tensors, each)) {
    const char* name = ggml_get_name(each);
    if (ggml_nbytes(each) > layout->largest_bytes) layout->largest_bytes = ggml_nbytes(each);
    if (strncmp(name, "blk.", strlen("blk.")) != 0) continue;
    const int layer = (int)strtol(name + strlen("blk."), NULL, 10);
    layout->layer_bytes += ggml_nbytes(each);
    if (layer < layout->first_layer) layout->first_layer = layer;
    if (layer > layout->last_layer) layout->last_layer = layer;
    if (!strstr(name, "exps.")) continue;
    layout->expert_bytes += ggml_nbytes(each);
    if (layer < layout->first_expert_layer) layout->first_expert_layer = layer;
  }
}

weight_layout layout_at(int place) {
  weight_layout layout = {.first_layer = INT_MAX, .first_expert_layer = INT_MAX};
  for (const entry* each = entries; each; each = each->next) {
    if (each->place == place && each->tensors) add_to_layout(each->tensors, &layout);
  }
  return layout;
}

/* This is the request that malloc would make. The pages are not touched. */
static bool would_be_granted(size_t size) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory != MAP_FAILED && munmap(memory, size) == 0;
}

void* allocate_at(int place, void* buffer_type, size_t size) {
  const bool is_ungranted = place == HOST && present_purpose == BATCH && !would_be_granted(size);
  void* buffer = real_allocate(buffer_type, size);
  entry* added = buffer ? record(buffer, place, present_purpose, size) : NULL;
  if (!added) return NULL;
  added->is_ungranted = is_ungranted;
  return buffer;
}

static void* allocate_on_host(void* buffer_type, size_t size) {
  return allocate_at(HOST, buffer_type, size);
}

static void look_at_cache(const void* tensors) {
  ENGINE_FUNCTION(tensor*, ggml_get_first_tensor, const void*);
  ENGINE_FUNCTION(tensor*, ggml_get_next_tensor, const void*, tensor*);
  ENGINE_FUNCTION(const char*, ggml_get_name, const tensor*);
  ENGINE_FUNCTION(int64_t, ggml_nelements, const tensor*);
  ENGINE_FUNCTION(bool, ggml_is_quantized, int);
  tensor* each = ggml_get_first_tensor(tensors);
  for (; each; each = ggml_get_next_tensor(tensors, each)) {
    const char* name = ggml_get_name(each);
    if (!strstr(name, "cache_k") && !strstr(name, "cache_v")) has_other_state = true;
    const uint64_t values = ggml_is_quantized(each->type) ? ggml_nelements(each) : 0;
    if (values > most_quantised_values) most_quantised_values = values;
  }
}

static bool belongs_to_cpu(void* buffer_type) {
  ENGINE_FUNCTION(void*, ggml_backend_buft_get_device, void*);
  ENGINE_FUNCTION(int, ggml_backend_dev_type, void*);
  void* device = ggml_backend_buft_get_device(buffer_type);
  return device && ggml_backend_dev_type(device) == CPU_DEVICE;
}

static void* allocate_tensors(void* tensors, void* buffer_type) {
  ENGINE_FUNCTION(void*, ggml_backend_alloc_ctx_tensors_from_buft, void*, void*);
  ENGINE_FUNCTION(size_t, ggml_backend_buffer_get_size, void*);
  if (is_creating_context) look_at_cache(tensors);
  present_purpose = is_creating_context ? CACHE : WEIGHTS;
  void* buffer = ggml_backend_alloc_ctx_tensors_from_buft(tensors, buffer_type);
  /* Some of the CPU's layouts for weights, such as AMX's, have an allocator of their own. */
  if (buffer && !is_in_ledger(buffer) && belongs_to_cpu(buffer_type) &&
      !record(buffer, HOST, present_purpose, ggml_backend_buffer_get_size(buffer))) {
    buffer = NULL;
  }
  entry* found = *link_to(buffer);
  if (found && found->purpose == WEIGHTS) found->tensors = tensors;
  present_purpose = BATCH;
  return buffer;
}

/* A mapped buffer also spans the tensors that went elsewhere, so only its own are counted. */
static int map_tensor(void* buffer, tensor* weights, void* address) {
  ENGINE_FUNCTION(int, ggml_backend_tensor_alloc, void*, tensor*, void*);
  ENGINE_FUNCTION(size_t, ggml_nbytes, const tensor*);
  entry* found = *link_to(buffer);
  if (!found) found = record(buffer, HOST, MAPPED_WEIGHTS, 0);
  if (found && found->purpose == MAPPED_WEIGHTS) found->bytes += ggml_nbytes(weights);
  return ggml_backend_tensor_alloc(buffer, weights, address);
}

static bool is_probe_answered;

static void* answer_allocation(void* buffer_type, size_t size) {
  is_probe_answered = true;
  return real_allocate(buffer_type, size);
}

static bool follow_cpu_buffers(void) {
  ENGINE_FUNCTION(buffer_type_head*, ggml_backend_cpu_buffer_type, void);
  ENGINE_FUNCTION(void*, ggml_backend_buft_alloc_buffer, void*, size_t);
  ENGINE_FUNCTION(void, ggml_backend_buffer_free, void*);
  buffer_type_head* type = ggml_backend_cpu_buffer_type();
  if (type->allocate == allocate_on_host) return true;
  real_allocate = type->allocate;
  type->allocate = answer_allocation;
  void* buffer = ggml_backend_buft_alloc_buffer(type, 1);
  type->allocate = real_allocate;
  if (!is_probe_answered || !buffer || !record(buffer, HOST, BATCH, 1)) return false;
  ggml_backend_buffer_free(buffer);
  if (entries) return false;
  type->allocate = allocate_on_host;
  return true;
}

const char* open_ledger(void) {
  static const redirection counting[] = {
      {"ggml_backend_alloc_ctx_tensors_from_buft", allocate_tensors},
      {"ggml_backend_tensor_alloc", map_tensor},
  };
  /* An earlier start in this process was abandoned, with all its buffers. */
  while (entries) {
    entry* next = entries->next;
    free(entries);
    entries = next;
  }
  if (!follow_cpu_buffers()) return "ggml_backend_buft_alloc_buffer";
  for (size_t i = 0; i < COUNT(counting); ++i) {
    if (!redirect_calls_from(engine_function("llama_log_set"), &counting[i], 1)) {
      return counting[i].name;
    }
  }
  redirect_calls_from(engine_function("mtmd_init_from_file"), counting, 1);
  return NULL;
}
