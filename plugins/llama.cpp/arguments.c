#include "arguments.h"

#include <stdio.h>
#include <string.h>

#include "redirect.h"

/* Returns the index of the option, or -1 unless it is there and has a word after it. */
static int find_option(const char* const* arguments, const char* option) {
  for (int i = 0; arguments[i] && arguments[i + 1]; ++i) {
    if (strcmp(arguments[i], option) == 0) return i;
  }
  return -1;
}

static int find_rejected_option(const char* const* arguments, const char* message) {
  char option[128];
  if (sscanf(message, "error while handling argument \"%127[^\"]", option) != 1) return -1;
  return find_option(arguments, option);
}

void report_argument(const archreg_rehearsal* rehearsal, const char* const* arguments,
                     const char* message) {
  const int at = find_rejected_option(arguments, message);
  if (at < 0) return;
  char text[512];
  snprintf(text, sizeof text, "%s %s", arguments[at], arguments[at + 1]);
  rehearsal->set_fact("argument", text);
  const char* values = strstr(message, "allowed values:");
  if (values && sscanf(values, "allowed values: %511[^\n]", text) == 1) {
    rehearsal->set_fact("values", text);
  }
}

bool asks_for_device(const char* message) {
  static const char* const complaints[] = {
      "invalid device", "unknown buffer type", "invalid value for main_gpu",
      "RPC backend",    "RPC device",          "needs >= 1 devices",
  };
  for (size_t i = 0; i < COUNT(complaints); ++i) {
    if (strstr(message, complaints[i])) return true;
  }
  return false;
}

const char* remove_device_option(const char** arguments, const char* message) {
  int at = find_rejected_option(arguments, message);
  /* The loader's own complaints name no option. */
  if (at < 0) at = find_option(arguments, "--split-mode");
  if (at < 0) at = find_option(arguments, "-sm");
  if (at < 0) return NULL;
  const char* option = arguments[at];
  while ((arguments[at] = arguments[at + 2])) ++at;
  return option;
}
