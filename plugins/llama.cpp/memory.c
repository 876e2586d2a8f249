#include "memory.h"

#include <stdio.h>
#include <unistd.h>

#include "described_gpu.h"
#include "hardware.h"
#include "ledger.h"
#include "redirect.h"
#include "savings.h"
#include "stages.h"

static hardware machine;
static memory_chooser present_chooser;
static bool is_counted, is_withheld;
static int fitting_trials;
static char refusal[2048];

void withhold_memory_verdict(void) { is_withheld = true; }
void count_fitting_trial(void) { ++fitting_trials; }
bool has_run_out_of_memory(void) { return *refusal != '\0'; }

void note_out_of_memory(const char* message) {
  if (!*refusal) snprintf(refusal, sizeof refusal, "%s", message);
}

/* This function came with that feature. */
bool can_fit_to_memory(void) { return engine_function("llama_max_tensor_buft_overrides") != NULL; }

static void leave_unjudged(const archreg_rehearsal* rehearsal, const char* reason) {
  rehearsal->end_stage("memory", "not_judged", reason);
  is_withheld = true;
}

int prepare_memory(const archreg_rehearsal* rehearsal, memory_chooser chooser) {
  present_chooser = chooser;
  const char* unknown = open_ledger();
  is_counted = !unknown;
  if (unknown) {
    char reason[256];
    snprintf(reason, sizeof reason,
             "the adapter cannot count this build's buffers (it does not use %s as known)",
             unknown);
    leave_unjudged(rehearsal, reason);
    return 0;
  }
  machine = set_up_hardware(rehearsal, chooser == BY_SERVER);
  if (machine.is_this_host && machine.gpu_count > 0)
    rehearsal->set_memory("device_count", machine.gpu_count);
  if (machine.is_described) return machine.gpu_count;
  leave_unjudged(rehearsal,
                 "the adapter cannot describe the hardware to this version of ggml's backends");
  machine.gpu_count = 0;
  return 0;
}

static const void* model_of(const void* context) {
  ENGINE_FUNCTION(const void*, llama_get_model, const void*);
  return llama_get_model(context);
}

static uint64_t length_of(const void* context) {
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  return llama_n_ctx(context);
}

bool has_plain_cache(const void* context) {
  OPTIONAL_FUNCTION(int32_t, llama_model_n_swa, const void*);
  uint64_t cache_bytes = 0;
  for (int place = 0; place <= HOST; ++place) cache_bytes += held_at(place).cache;
  if (cache_bytes == 0 || has_recurrent_state() || !llama_model_n_swa) return false;
  return llama_model_n_swa(model_of(context)) == 0;
}

/* For a launch that fits. A longer context is taken to need a larger batch in proportion, so this
 * errs on the short side. It is 0 where that would be far off. */
static uint64_t estimate_longest(const void* context, int place, int64_t room) {
  ENGINE_FUNCTION(uint32_t, llama_n_seq_max, const void*);
  ENGINE_FUNCTION(int32_t, llama_model_n_ctx_train, const void*);
  const holding held = held_at(place);
  const uint64_t length = length_of(context);
  const uint64_t trained = llama_model_n_ctx_train(model_of(context));
  const int64_t spare = room - (int64_t)bytes_at(place);
  if (held.cache == 0) return UINT64_MAX;
  if (held.batch > held.cache) return 0;
  const double tokens = (double)length * (1 + (double)spare / (double)(held.cache + held.batch));
  const uint64_t step = (uint64_t)CONTEXT_STEP * llama_n_seq_max(context);
  const uint64_t longest = tokens >= (double)trained ? trained : (uint64_t)tokens / step * step;
  return longest < length ? length : longest;
}

static void report_longest(const archreg_rehearsal* rehearsal, uint64_t longest) {
  if (longest > 0 && longest < UINT64_MAX) rehearsal->set_memory("max_context_length", longest);
}

static void report_buffers(const archreg_rehearsal* rehearsal, const void* context, int place) {
  const holding held = held_at(place);
  rehearsal->set_memory("weights_bytes", held.weights);
  rehearsal->set_memory("activation_bytes", held.batch);
  rehearsal->set_memory("kv_bytes", held.cache);
  if (length_of(context) == 0 || held.cache == 0) return;
  rehearsal->set_memory("kv_tokens", length_of(context));
  if (has_plain_cache(context)) {
    rehearsal->set_memory("kv_bytes_per_token", held.cache / length_of(context));
  }
}

static void report_room(const archreg_rehearsal* rehearsal, int place, uint64_t total,
                        uint64_t runtime) {
  const holding held = held_at(place);
  rehearsal->set_memory("device_bytes", total);
  rehearsal->set_memory("usable_bytes", total);
  rehearsal->set_memory("needed_bytes", bytes_at(place) + runtime);
  rehearsal->set_kv_available((int64_t)total - (int64_t)(held.weights + held.batch + runtime));
}

/* Mapped weights are read from their file as needed, and the batch's pages are not touched before
 * a request. The cache is cleared, but a library's is of the size that its program chooses. */
static uint64_t report_own_host(const archreg_rehearsal* rehearsal) {
  const holding held = held_at(HOST);
  const uint64_t context_bytes = present_chooser == BY_SERVER ? held.cache + held.ungranted : 0;
  const uint64_t needed = held.weights - held.mapped + context_bytes;
  rehearsal->set_memory("host_free_bytes", needed);
  /* --fit and the kernel went by the host's total, and this folder names its blocks of memory. */
  rehearsal->depend_on_file("/sys/devices/system/memory");
  return needed;
}

/* What is free changes, so archreg weighs it later. A launch that needs more than the total is
 * sized as --fit would size it, unless its mapped weights leave no room and must come and go. */
static void report_host_savings(const archreg_rehearsal* rehearsal, const void* context,
                                uint64_t needed) {
  if (present_chooser != BY_SERVER) return;
  const int64_t total = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  memory_limit limit = {context, HOST, HOST, total - (int64_t)(1024 * MIB)};
  const int64_t mapped = (int64_t)held_at(HOST).mapped;
  if ((int64_t)needed > limit.bytes && machine.gpu_count == 0) {
    if (mapped >= limit.bytes) limit.bytes += mapped;
    report_savings(rehearsal, &limit, true);
  }
  propose_for_own_host(rehearsal, context);
}

static void judge_cpu(const archreg_rehearsal* rehearsal, const void* context) {
  const uint64_t budget = rehearsal->memory_budget;
  if (budget == 0) {
    if (machine.is_this_host) report_host_savings(rehearsal, context, report_own_host(rehearsal));
    return;
  }
  report_room(rehearsal, HOST, budget, 0);
  rehearsal->set_memory("host_free_bytes", bytes_at(HOST));
  if (bytes_at(HOST) <= budget) {
    report_longest(rehearsal, estimate_longest(context, HOST, (int64_t)budget));
  } else {
    report_savings(rehearsal, &(memory_limit){context, HOST, HOST, (int64_t)budget},
                   present_chooser == BY_SERVER);
  }
}

static uint64_t error_bytes(const void* context) {
  ENGINE_FUNCTION(uint64_t, llama_model_size, const void*);
  ENGINE_FUNCTION(int32_t, llama_model_n_layer, const void*);
  const void* model = model_of(context);
  const int32_t layers = llama_model_n_layer(model);
  const bool is_by_rows = was_asked_to_split_rows() && machine.gpu_count > 1 && layers > 0;
  return RUNTIME_ERROR_BYTES + (is_by_rows ? llama_model_size(model) / layers : 0);
}

static int refuse_shortage(const archreg_rehearsal* rehearsal, int place,
                           const memory_limit* limit) {
  const holding held = held_at(place);
  const uint64_t with_weights = RUNTIME_BYTES + held.weights;
  const uint64_t total = machine.gpu_bytes;
  const bool is_batch_too_large =
      with_weights + held.cache <= total && with_weights + held.batch > total;
  if (with_weights > total) {
    rehearsal->set_fact("shortage", "weights");
    rehearsal->set_memory("needed_bytes", with_weights);
  } else if (is_batch_too_large || is_batch_to_blame(rehearsal, limit)) {
    rehearsal->set_fact("shortage", "batch");
  } else {
    rehearsal->set_fact("shortage", "cache");
  }
  return rehearsal->refuse(*refusal ? refusal : "the buffers are larger than the GPU's memory");
}

static int judge_gpus(const archreg_rehearsal* rehearsal, const void* context, int fullest) {
  const uint64_t total = machine.gpu_bytes;
  const uint64_t needed = RUNTIME_BYTES + bytes_at(fullest);
  const uint64_t error = error_bytes(context);
  /* Newer builds give CUDA's attention room to unpack a quantised cache. Where --fit has changed
   * the launch, it would have allowed for that. */
  const uint64_t doubt = error + (fitting_trials > 1 ? 0 : dequantised_layer_bytes());
  uint64_t longest = UINT64_MAX;
  int used = 0;
  for (int place = 0; place < machine.gpu_count; ++place) used += bytes_at(place) > 0;
  rehearsal->set_gpu(machine.gpu_name, total, rehearsal->is_gpu_given ? "given" : "host");
  rehearsal->set_memory("devices", used);
  rehearsal->set_memory("runtime_bytes", RUNTIME_BYTES);
  rehearsal->set_memory("error_bytes", error);
  report_room(rehearsal, fullest, total, RUNTIME_BYTES);
  const uint64_t on_host = machine.is_this_host ? report_own_host(rehearsal) : 0;
  if (needed + doubt <= total) {
    for (int place = 0; place < machine.gpu_count; ++place) {
      const uint64_t here =
          estimate_longest(context, place, (int64_t)(total - RUNTIME_BYTES - doubt));
      if (here < longest) longest = here;
    }
    report_longest(rehearsal, longest);
    if (machine.is_this_host) report_host_savings(rehearsal, context, on_host);
    return 0;
  }
  const memory_limit limit = {context, 0, machine.gpu_count - 1,
                              (int64_t)total - (int64_t)(RUNTIME_BYTES + error),
                              dequantised_layer_bytes()};
  report_savings(rehearsal, &limit, present_chooser == BY_SERVER);
  if (machine.are_gpus_unlike) {
    leave_unjudged(rehearsal, "this host's GPUs differ in size, and it does not fit the smallest");
  } else if (needed <= total + error) {
    rehearsal->too_close(needed, (int64_t)total, needed > total ? error : doubt);
  } else {
    return refuse_shortage(rehearsal, fullest, &limit);
  }
  return 0;
}

/* All GPUs are alike, so this is the one with the least room. HOST if none holds anything. */
static int fullest_place(void) {
  int fullest = 0;
  for (int place = 1; place < machine.gpu_count; ++place) {
    if (bytes_at(place) > bytes_at(fullest)) fullest = place;
  }
  return bytes_at(fullest) > 0 ? fullest : HOST;
}

int judge_memory(const archreg_rehearsal* rehearsal, const void* context) {
  enter_stage(rehearsal, "memory");
  rehearsal->set_memory("context_length", length_of(context));
  const int place = fullest_place();
  if (is_counted) report_buffers(rehearsal, context, place);
  int code = 0;
  if (!is_withheld && place == HOST) judge_cpu(rehearsal, context);
  if (!is_withheld && place != HOST) code = judge_gpus(rehearsal, context, place);
  if (code == 0) enter_stage(rehearsal, NULL);
  return code;
}
