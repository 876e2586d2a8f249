/* archreg-worker PLUGIN [ENGINE_LIBRARY]: loads one plugin, has it describe itself, and exits. */
#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <locale.h>
#include <stdio.h>

#include <archreg/plugin.h>

#include "channel.h"
#include "last_words.h"
#include "loader_hooks.h"

enum { DECLINED = 1, FAILED = 2 };

static int has_explained;

static void add_architecture(const char* name) { channel_send("architecture", name); }

static void set_bool(const char* architecture, const char* capability, bool value) {
  channel_send("capability", architecture, capability, "json", value ? "true" : "false");
}

static void set_integer(const char* architecture, const char* capability, int64_t value) {
  char text[32];
  snprintf(text, sizeof text, "%" PRId64, value);
  channel_send("capability", architecture, capability, "json", text);
}

static void set_number(const char* architecture, const char* capability, double value) {
  /* The plugin may have chosen a locale with a decimal comma. */
  const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
  const locale_t previous = uselocale(plain);
  char text[32];
  snprintf(text, sizeof text, "%.16e", value);
  uselocale(previous);
  freelocale(plain);
  channel_send("capability", architecture, capability, "json", text);
}

static void set_string(const char* architecture, const char* capability, const char* value) {
  channel_send("capability", architecture, capability, "string", value);
}

static void add_to_list(const char* architecture, const char* capability, const char* value) {
  channel_send("capability", architecture, capability, "item", value);
}

static void fail_architecture(const char* architecture, const char* message) {
  channel_send("architecture_error", architecture, message);
}

static void add_format(const char* format) { channel_send("format", format); }
static void set_version(const char* version) { channel_send("version", version); }
static void depend_on_file(const char* path) { channel_send("file", path); }
static void depend_on_variable(const char* name) { channel_send("variable", name); }

static int decline(const char* reason) {
  channel_send("declined", reason);
  has_explained = 1;
  return DECLINED;
}

static int fail(const char* message) {
  channel_send("error", message);
  has_explained = 1;
  return FAILED;
}

/* Binds every symbol now, so that a missing one shows here and not in the middle of a run. */
static void* load(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) channel_send("load_error", dlerror());
  return library;
}

/* dlsym searches dependencies too, but linking against a plugin does not make a library one. */
static void* find_own_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  struct link_map* wanted = NULL;
  struct link_map* definer = NULL;
  Dl_info ignored;
  dlinfo(library, RTLD_DI_LINKMAP, (void*)&wanted);
  if (symbol) dladdr1(symbol, &ignored, (void**)&definer, RTLD_DL_LINKMAP);
  return definer == wanted ? symbol : NULL;
}

static void describe(const archreg_plugin* plugin, const char* engine_path) {
  char text[96];
  if (plugin && plugin->abi_major != ARCHREG_ABI_MAJOR && plugin->abi_major != 0) {
    snprintf(text, sizeof text, "%d.%d", plugin->abi_major, plugin->abi_minor);
    channel_send("foreign_abi", text);
    return;
  }
  const size_t first_size = offsetof(archreg_plugin, describe) + sizeof plugin->describe;
  if (!plugin || plugin->abi_major == 0 || plugin->size < first_size || !plugin->describe) {
    fail("archreg_plugin_entry returned no valid descriptor");
    return;
  }
  const archreg_host host = {.size = sizeof host,
                             .engine_path = engine_path,
                             .add_architecture = add_architecture,
                             .set_bool = set_bool,
                             .set_integer = set_integer,
                             .set_number = set_number,
                             .set_string = set_string,
                             .add_to_list = add_to_list,
                             .fail_architecture = fail_architecture,
                             .add_format = add_format,
                             .set_version = set_version,
                             .depend_on_file = depend_on_file,
                             .depend_on_variable = depend_on_variable,
                             .decline = decline,
                             .fail = fail};
  const int code = plugin->describe(&host);
  if (code != 0 && !has_explained) {
    snprintf(text, sizeof text, "describe returned %d and gave no message", code);
    fail(text);
  }
}

static void inspect(const char* plugin_path, const char* engine_path) {
  channel_send("phase", "load");
  if (engine_path && !load(engine_path)) return;
  void* library = load(plugin_path);
  if (!library) return;
  const archreg_plugin* (*entry)(void) = find_own_symbol(library, "archreg_plugin_entry");
  if (!entry) {
    channel_send("not_provided");
    return;
  }
  report_objects("loaded");
  channel_send("phase", "describe");
  describe(entry(), engine_path);
}

int main(int count, char** arguments) {
  if (count < 2) {
    fputs("archreg-worker is started by archreg; try 'archreg inspect FILE'\n", stderr);
    return 2;
  }
  channel_open();
  arrange_last_words_if_untraced();
  report_objects("started_with");
  inspect(arguments[1], count > 2 ? arguments[2] : NULL);
  report_objects("loaded");
  channel_send("phase", "exit");
  if (channel_is_lost()) {
    fputs("archreg-worker: descriptor 3, which carries the result, was closed\n", stderr);
    return 125;
  }
  /* An ordinary exit, so that destructors and exit handlers run as they would in an engine. */
  return 0;
}
