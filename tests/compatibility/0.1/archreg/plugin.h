/* The archreg plugin ABI. A plugin is a shared object that exports archreg_plugin_entry.
 *
 * archreg loads it in a process of its own, calls `describe` once and exits. Both structs start
 * with their size and only ever grow, so a plugin built today loads in every later archreg of the
 * same major ABI version. */
#ifndef ARCHREG_PLUGIN_H
#define ARCHREG_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ARCHREG_ABI_MAJOR 1
#define ARCHREG_ABI_MINOR 0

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

typedef struct archreg_plugin {
  uint32_t size;
  uint16_t abi_major;
  uint16_t abi_minor;

  /* Returns 0 on success. */
  int (*describe)(const archreg_host* host);
} archreg_plugin;

/* Returns a descriptor that lives as long as the plugin is loaded. */
__attribute__((visibility("default"))) const archreg_plugin* archreg_plugin_entry(void);

/* Defines archreg_plugin_entry for a `describe` function. */
#define ARCHREG_PLUGIN(describe)                                                     \
  const archreg_plugin* archreg_plugin_entry(void) {                                 \
    static const archreg_plugin plugin = {sizeof(archreg_plugin), ARCHREG_ABI_MAJOR, \
                                          ARCHREG_ABI_MINOR, describe};              \
    return &plugin;                                                                  \
  }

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
