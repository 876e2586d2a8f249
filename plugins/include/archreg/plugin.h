/* The archreg plugin ABI. A plugin is a shared object that exports archreg_plugin_entry.
 *
 * archreg loads it in a process of its own, calls either `describe` or `rehearse` once and exits.
 * The structs start with their size and only ever grow, so a plugin built today loads in every
 * later archreg of the same major ABI version. */
#ifndef ARCHREG_PLUGIN_H
#define ARCHREG_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ARCHREG_ABI_MAJOR 1
#define ARCHREG_ABI_MINOR 2

/* What `describe` reports through. Call these from any thread, until `describe` returns.
 * Strings are copied. Only `engine_path` may be null. */
typedef struct archreg_host {
  uint32_t size;

  /* For an engine's adapter, the library that the user named. It is already loaded. */
  const char* engine_path;

  /* Names are 1 to 256 bytes, with no control characters. */
  void (*add_architecture)(const char* name);

  /* Capabilities of an architecture that was added. Leave out what you do not know. */
  void (*set_bool)(const char* architecture, const char* capability, bool value);
  void (*set_integer)(const char* architecture, const char* capability, int64_t value);
  void (*set_number)(const char* architecture, const char* capability, double value);
  void (*set_string)(const char* architecture, const char* capability, const char* value);
  /* Appends to a list of strings. */
  void (*add_to_list)(const char* architecture, const char* capability, const char* value);

  /* This architecture is broken, but the others stand. */
  void (*fail_architecture)(const char* architecture, const char* message);

  /* A model format that the plugin reads: "huggingface", "gguf" or "mistral". */
  void (*add_format)(const char* format);

  /* The version of the plugin, or of the engine behind it. */
  void (*set_version)(const char* version);

  /* The cached answer is dropped when one of these changes, appears or goes. A folder stands for
   * the names in it. Libraries are tracked without being declared. */
  void (*depend_on_file)(const char* path);
  void (*depend_on_variable)(const char* name);

  /* Return what these return. Declining says that this host will not do ("needs AVX-512") and
   * gives `unsupported`. Failing says that something is broken. */
  int (*decline)(const char* reason);
  int (*fail)(const char* message);
} archreg_host;

/* Whether the running archreg has a field that was added after ABI 1.0. */
#define ARCHREG_HOST_HAS(host, field) ((host)->size > offsetof(archreg_host, field))

/* One model and launch for `rehearse` to judge, and what it reports through. Since ABI 1.1.
 * Call these from any thread, until `rehearse` returns. Strings are copied. */
typedef struct archreg_rehearsal {
  uint32_t size;

  /* As in archreg_host. */
  const char* engine_path;
  /* The model's skeleton, a file or a folder: small files are whole, and weight files are their
   * headers followed by holes. */
  const char* model_path;
  /* The only folder that may be written. */
  const char* scratch_path;
  /* The engine's own arguments, without program and model. A null pointer ends the list. */
  const char* const* arguments;

  /* A stage is "config", "tokenizer", "build", "weights" or, since ABI 1.2, "memory" or "serving".
   * It may be entered more than once, in any order, and its worst outcome counts. One that is never
   * reported is not judged, but for the last two, which are left out unless an engine.yaml lists
   * them. */
  void (*begin_stage)(const char* stage);
  /* The outcome is "passed", "skipped" (its files are absent), "not_judged" or "needs_device".
   * Since archreg 0.3 it may also be "waived" (the start does without it) or "interrupted" (not
   * judged, for trouble that may pass). The reason is a lower-case clause with no full stop, or
   * null for "passed". */
  void (*end_stage)(const char* stage, const char* outcome, const char* reason);

  /* "weights_bytes", "kv_bytes", "kv_bytes_per_token" or "context_length", each for one device,
   * or "devices". Since ABI 1.2 also "device_bytes", "usable_bytes", "activation_bytes",
   * "runtime_bytes", "kv_tokens", "max_context_length", "error_bytes", "needed_bytes" and
   * "host_free_bytes". Leave out what the engine does not tell. The last report of each counts. */
  void (*set_memory)(const char* figure, uint64_t value);

  /* How many of the model's parameter tensors got a value. */
  void (*set_parameters)(uint64_t loaded, uint64_t total);
  /* The fault is "unloaded", "unexpected", "misshapen", "refused" or, since ABI 1.2, "ignored": an
   * adapter's tensor that is applied to nothing. A shape is written as
   * "[64, 32]", and is null where it is not known. */
  void (*add_tensor)(const char* fault, const char* name, const char* found_shape,
                     const char* expected_shape);

  /* "architecture" is what the engine took the model for. The others are context for a refusal
   * that may follow, and an empty text takes them back: the "file" being read, the "part" being
   * judged (a draft model, an adapter), the "argument" at fault, the "values" that would do.
   * Since ABI 1.2, "base" is the model that an adapter was made for, and a "shortage" makes a
   * refusal in the memory stage `too_large`. It is "weights", "batch", "sequence", "state_blocks",
   * "cache", "share" or "host". */
  void (*set_fact)(const char* fact, const char* text);

  /* As in archreg_host. The skeleton and the arguments are tracked without being declared. */
  void (*depend_on_file)(const char* path);
  void (*depend_on_variable)(const char* name);

  /* The engine would not start, for this reason. Call it within a stage, and return what it
   * returns. */
  int (*refuse)(const char* message);

  /* The rest is there since ABI 1.2; ask ARCHREG_REHEARSAL_HAS(rehearsal, too_close) first. */

  /* The GPU that --device names or, if none was given, the one to assume on a host without any.
   * The bytes are the total that CUDA reports, or else the budget. */
  const char* gpu_name;
  uint64_t gpu_bytes;
  uint32_t gpu_major; /* CUDA's compute capability. */
  uint32_t gpu_minor;
  bool is_gpu_given;
  /* --devices, and at most those that CUDA_VISIBLE_DEVICES lists. 0 if neither says. */
  uint32_t devices;
  /* --memory-budget, or 0. An engine on a CPU takes the host to have that much, all free. */
  uint64_t memory_budget;

  /* The engine was told of this GPU. The origin is "given", "host" or "assumed". */
  void (*set_gpu)(const char* name, uint64_t bytes, const char* origin);
  /* The room for the KV cache on one device. */
  void (*set_kv_available)(int64_t bytes);
  /* Leaves the memory stage not judged, since the two figures differ by less than the error. */
  void (*too_close)(uint64_t needed_bytes, int64_t available_bytes, uint64_t error_bytes);
  /* One thing that the serving stage saw, as in {"embeddings", "32000", NULL}. docs/adapters.md
   * lists them. */
  void (*report_serving)(const char* const* fields);
} archreg_rehearsal;

/* Whether the running archreg has a field that was added after ABI 1.1. */
#define ARCHREG_REHEARSAL_HAS(rehearsal, field) \
  ((rehearsal)->size > offsetof(archreg_rehearsal, field))

typedef struct archreg_plugin {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;

  /* Returns 0 on success. */
  int (*describe)(const archreg_host* host);

  /* Since ABI 1.1, and may be null. Returns 0 unless the engine would refuse to start. */
  int (*rehearse)(const archreg_rehearsal* rehearsal);
} archreg_plugin;

/* Returns a descriptor that lives as long as the plugin is loaded. */
__attribute__((visibility("default"))) const archreg_plugin* archreg_plugin_entry(void);

/* Defines archreg_plugin_entry for a `describe` function. */
#define ARCHREG_PLUGIN(describe) ARCHREG_REHEARSING_PLUGIN(describe, ARCHREG_NULL)

/* The same for a plugin that also has a `rehearse` function. */
#define ARCHREG_REHEARSING_PLUGIN(describe, rehearse)                                \
  const archreg_plugin* archreg_plugin_entry(void) {                                 \
    static const archreg_plugin plugin = {sizeof(archreg_plugin), ARCHREG_ABI_MAJOR, \
                                          ARCHREG_ABI_MINOR, describe, rehearse};    \
    return &plugin;                                                                  \
  }

#if defined(__cplusplus) && __cplusplus >= 201103L
#define ARCHREG_NULL nullptr
#else
#define ARCHREG_NULL NULL
#endif

/* Records an architecture's name, a string literal, in an ELF note. Use it once for each name,
 * and for all of the plugin's names or none: a plugin that cannot load is then `failed` for
 * these, and casts no doubt on any other name. */
#define ARCHREG_DECLARE_ARCHITECTURE(name) ARCHREG_NOTE_NUMBERED(name, __COUNTER__)

#define ARCHREG_NOTE_OWNER "archreg"
#define ARCHREG_NOTE_ARCHITECTURE 0x61726368 /* "arch" */

#define ARCHREG_NOTE_NUMBERED(name, number) ARCHREG_NOTE(name, number)
#define ARCHREG_NOTE(name, number)                                                                \
  __attribute__((section(".note.archreg"), aligned(4), used)) static const struct {               \
    uint32_t owner_size, text_size, type;                                                         \
    char owner[sizeof(ARCHREG_NOTE_OWNER)];                                                       \
    char text[(sizeof(name) + 3) / 4 * 4];                                                        \
  } archreg_note_##number = {sizeof(ARCHREG_NOTE_OWNER), sizeof(name), ARCHREG_NOTE_ARCHITECTURE, \
                             ARCHREG_NOTE_OWNER, name}

#ifdef __cplusplus
}
#endif

#endif
