#include "library_start.h"

#include <setjmp.h>
#include <string.h>
#include <unistd.h>

#include "backends.h"
#include "hardware.h"
#include "ledger.h"
#include "library_chat.h"
#include "memory.h"
#include "shortcuts.h"
#include "stages.h"
#include "turn_ends.h"
#include "witness.h"

enum { NO_VOCABULARY = 0 };

/* The engine's failures end in the middle of its code. Nothing of it is used afterwards. */
static jmp_buf ending;
static int result;

static void stop(int code) {
  result = code;
  longjmp(ending, 1);
}

/* Only the server can run a chat template. */
static void defer_for_template(const void* header) {
  ENGINE_FUNCTION(int64_t, gguf_find_key, const void*, const char*);
  if (gguf_find_key(header, "tokenizer.chat_template") >= 0) stop(NEEDS_SERVER);
}

/* For any other kind, the server's slots and its own checks make a difference. */
static bool is_plain_decoder(const void* model, const void* context) {
  ENGINE_FUNCTION(bool, llama_model_has_encoder, const void*);
  ENGINE_FUNCTION(const void*, llama_model_get_vocab, const void*);
  ENGINE_FUNCTION(int, llama_vocab_type, const void*);
  return has_plain_cache(context) && !llama_model_has_encoder(model) &&
         llama_vocab_type(llama_model_get_vocab(model)) != NO_VOCABULARY;
}

/* --fit shortens no context below 4,096 tokens, and none that leaves 1 GiB of the host free. The
 * server's buffers are not quite the library's, so this asks for far more room. */
static bool would_be_left_unfitted(const void* context) {
  ENGINE_FUNCTION(uint32_t, llama_n_ctx, const void*);
  const uint64_t host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return llama_n_ctx(context) <= 4096 || 2 * bytes_at(HOST) + 2048 * MIB <= host_bytes;
}

static bool warm_up(void* context) {
  ENGINE_FUNCTION(opaque_params, llama_batch_get_one, int32_t*, int32_t);
  ENGINE_FUNCTION(int32_t, llama_decode, void*, opaque_params);
  int32_t tokens[2] = {0};
  return llama_decode(context, llama_batch_get_one(tokens, COUNT(tokens))) == 0;
}

static int start(const archreg_rehearsal* rehearsal, bool may_defer) {
  ENGINE_FUNCTION(opaque_params, llama_model_default_params, void);
  ENGINE_FUNCTION(opaque_params, llama_context_default_params, void);
  /* The server would use this host's GPUs. */
  if (may_defer && has_hidden_cuda()) return NEEDS_SERVER;
  prepare_memory(rehearsal, may_defer ? BY_SERVER : BY_LIBRARY);
  void* model = load_model(rehearsal->model_path, llama_model_default_params());
  /* The library has templates of its own for some models. */
  if (may_defer && template_of(model)) return NEEDS_SERVER;
  opaque_params params = llama_context_default_params();
  /* n_ctx has always come first. Zero asks for the length that the model was trained with. */
  memset(params.bytes, 0, sizeof(uint32_t));
  if (may_defer) skip_trial_graphs();
  void* context = create_context(model, params);
  if (may_defer && !would_be_left_unfitted(context)) return NEEDS_SERVER;
  const bool is_warm = is_plain_decoder(model, context) && warm_up(context);
  if (!is_warm && may_defer) return NEEDS_SERVER;
  const int code = report_start();
  if (code == 0) judge_library_chat(rehearsal, model, context);
  return code;
}

int start_library(const archreg_rehearsal* rehearsal, bool may_defer) {
  if (setjmp(ending) != 0) return result;
  follow_engine((witness){rehearsal, stop, may_defer ? defer_for_template : NULL});
  skip_value_tables();
  if (load_cpu_backend(rehearsal->engine_path)) return start(rehearsal, may_defer);
  return may_defer ? NEEDS_SERVER
                   : judge_nothing(rehearsal, "this build's CPU backend was not found");
}
