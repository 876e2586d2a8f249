#include "shortcuts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "redirect.h"

/* Gives what sscanf would for "blk.%d.", or -1 for a text that only sscanf should judge. */
static int scan_layer(const char* text, int* layer) {
  if (*text != 'b') return *text ? 0 : -1;
  if (strncmp(text, "blk.", strlen("blk.")) != 0) return -1;
  const char* digits = text + strlen("blk.");
  int number = 0;
  int count = 0;
  for (; digits[count] >= '0' && digits[count] <= '9'; ++count) {
    if (count == 9) return -1;
    number = number * 10 + (digits[count] - '0');
  }
  if (count == 0) return -1;
  *layer = number;
  return 1;
}

__attribute__((format(scanf, 2, 3))) static int scan(const char* text, const char* format, ...) {
  va_list places;
  int matches = -1;
  if (strcmp(format, "blk.%d.") == 0) {
    va_start(places, format);
    matches = scan_layer(text, va_arg(places, int*));
    va_end(places);
  }
  if (matches >= 0) return matches;
  va_start(places, format);
  matches = vsscanf(text, format, places);
  va_end(places);
  return matches;
}

static bool succeed(void) { return true; }

void scan_layer_numbers_quickly(void) {
  static const redirection scanning[] = {{"sscanf", scan}, {"__isoc*_sscanf", scan}};
  redirect_calls_from(engine_function("llama_model_default_params"), scanning, COUNT(scanning));
}

void skip_reserving_buffers(void) {
  static const redirection reserving[] = {{"ggml_backend_sched_reserve", succeed}};
  redirect_calls_from(engine_function("llama_model_default_params"), reserving, COUNT(reserving));
}
