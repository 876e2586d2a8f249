#include "description.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>

#include "channel.h"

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

void describe_plugin(const archreg_plugin* plugin, const char* engine_path) {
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
    char text[96];
    snprintf(text, sizeof text, "describe returned %d and gave no message", code);
    fail(text);
  }
}
