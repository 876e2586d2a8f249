#include "arguments.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "redirect.h"

/* Returns the index of the option, or -1 unless it is there and has a word after it. */
static int find_option(const char* const* arguments, const char* option) {
  for (int i = 0; arguments[i] && arguments[i + 1]; ++i) {
    if (strcmp(arguments[i], option) == 0) return i;
  }
  return -1;
}

bool is_spelling_of(const char* word, const char* option) {
  for (const char* name = option; *name; name += *name == ',') {
    const char* end = name + strcspn(name, ",");
    const char* at = word;
    while (name < end && (*at == *name || (*at == '_' && *name == '-'))) ++at, ++name;
    if (name == end && !*at) return true;
    name = end;
  }
  return false;
}

static const char* first_option_variable(void) {
  for (char** variable = environ; *variable; ++variable) {
    if (strncmp(*variable, "LLAMA_ARG_", strlen("LLAMA_ARG_")) == 0 && strchr(*variable, '='))
      return *variable;
  }
  return NULL;
}

bool has_any_option(const char* const* arguments) {
  return arguments[0] != NULL || first_option_variable() != NULL;
}

void unset_option_variables(void) {
  for (const char* variable = NULL; (variable = first_option_variable());) {
    char* name = strndup(variable, strcspn(variable, "="));
    if (!name) return;
    unsetenv(name);
    free(name);
  }
}

static const char* variable_value(const char* variable) {
  if (!variable) return NULL;
  char name[64];
  snprintf(name, sizeof name, "LLAMA_ARG_%s", variable);
  return getenv(name);
}

const char* option_value(const char* const* arguments, const char* option, const char* variable) {
  const char* value = variable_value(variable);
  for (int i = 0; arguments[i] && arguments[i + 1]; ++i) {
    if (is_spelling_of(arguments[i], option)) value = arguments[i + 1];
  }
  return value;
}

bool has_option(const char* const* arguments, const char* option, const char* variable) {
  static const char* const truths[] = {"1", "true", "on", "enabled"};
  for (int i = 0; arguments[i]; ++i) {
    if (is_spelling_of(arguments[i], option)) return true;
  }
  const char* value = variable_value(variable);
  for (size_t i = 0; value && i < COUNT(truths); ++i) {
    if (strcmp(value, truths[i]) == 0) return true;
  }
  return false;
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
  /* An option that lacks its value takes the next one for it. */
  const char* value = arguments[at + 1];
  const bool is_value = *value != '-' || (value[1] != '-' && !isalpha((unsigned char)value[1]));
  char text[512];
  snprintf(text, sizeof text, "%s%s%s", arguments[at], is_value ? " " : "", is_value ? value : "");
  rehearsal->set_fact("argument", text);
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

bool is_about_cuda(const char* const* arguments, const char* message) {
  const int at = find_rejected_option(arguments, message);
  return strstr(message, "main_gpu") || strstr(at < 0 ? message : arguments[at + 1], "CUDA");
}

/* The name is an option's or a variable's. */
static bool is_option(const char* name, const char* short_pattern, const char* long_pattern) {
  return fnmatch(short_pattern, name, 0) == 0 || fnmatch(long_pattern, name, FNM_CASEFOLD) == 0;
}

static long count_up_to(const char* index) {
  const long number = strtol(index, NULL, 10);
  return number < INT32_MAX ? number + 1 : INT32_MAX;
}

static long count_gpus_in(const char* name, const char* value) {
  long count = 0;
  if (is_option(name, "-ts", "*tensor[-_]split")) {
    for (; *(value += strspn(value, ",/")); value += strcspn(value, ",/")) ++count;
  } else if (is_option(name, "-mg", "*main[-_]gpu")) {
    count = count_up_to(value);
  } else if (is_option(name, "-dev*", "*device*") ||
             is_option(name, "-ot*", "*override[-_]tensor*")) {
    while ((value = strstr(value, "CUDA"))) {
      value += strlen("CUDA");
      if (count_up_to(value) > count) count = count_up_to(value);
    }
  }
  return count;
}

uint32_t count_named_gpus(const char* const* arguments) {
  long most = 1;
  for (int i = 0; arguments[i] && arguments[i + 1]; ++i) {
    const long count = *arguments[i] == '-' ? count_gpus_in(arguments[i], arguments[i + 1]) : 0;
    if (count > most) most = count;
  }
  for (char** variable = environ; *variable; ++variable) {
    char name[64];
    const char* value = strchr(*variable, '=');
    if (!value || sscanf(*variable, "LLAMA_ARG_%63[^=]", name) != 1) continue;
    const long count = count_gpus_in(name, value + 1);
    if (count > most) most = count;
  }
  return (uint32_t)most;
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
