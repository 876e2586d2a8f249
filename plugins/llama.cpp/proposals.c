#include "proposals.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "redirect.h"
#include "templates.h"

void propose(const archreg_rehearsal* rehearsal, const char* kind, const char* format, ...) {
  char change[PATH_MAX + 256];
  va_list values;
  va_start(values, format);
  vsnprintf(change, sizeof change, format, values);
  va_end(values);
  rehearsal->set_fact(kind, change);
}

/* This function came when the switch got a value, and "auto" became its default. */
static bool has_flash_modes(void) { return engine_function("llama_flash_attn_type_name") != NULL; }

const char* with_flash_attention(void) {
  return has_flash_modes() ? "--flash-attn on" : "--flash-attn";
}

bool lacks_flash_attention(const archreg_rehearsal* rehearsal) {
  static const char names[] = "--flash-attn,-fa";
  static const char* const denials[] = {"off", "0", "false", "disabled"};
  if (!has_flash_modes()) return !has_option(rehearsal->arguments, names, "FLASH_ATTN");
  const char* mode = option_value(rehearsal->arguments, names, "FLASH_ATTN");
  for (size_t i = 0; mode && i < COUNT(denials); ++i) {
    if (strcmp(mode, denials[i]) == 0) return true;
  }
  return false;
}

static bool is_number(const char* word) {
  char* end = NULL;
  return word && (strtod(word, &end), end != word) && !*end;
}

/* Older builds take a file and its scale as two words, and newer ones as FILE:SCALE. */
static void propose_other_form_of_scale(const archreg_rehearsal* rehearsal, const char* message) {
  for (const char* const* word = rehearsal->arguments; word[0] && word[1]; ++word) {
    const bool is_scaled = is_spelling_of(*word, "--lora-scaled,--control-vector-scaled");
    if (!is_scaled || !strstr(message, *word) || strchr(word[1], ' ')) continue;
    const char* colon = strrchr(word[1], ':');
    if (is_number(word[2])) {
      propose(rehearsal, TRY, "%s %s:%s", *word, word[1], word[2]);
    } else if (colon && is_number(colon + 1)) {
      propose(rehearsal, TRY, "%s %.*s %s", *word, (int)(colon - word[1]), word[1], colon + 1);
    }
  }
}

void propose_for_refusal(const archreg_rehearsal* rehearsal, const char* message) {
  const bool needs_flash = strcasestr(message, "requires flash") != NULL;
  if (needs_flash && lacks_flash_attention(rehearsal))
    propose(rehearsal, TRY, "%s", with_flash_attention());
  if (strstr(message, "supplied chat template is not supported"))
    propose_for_refused_template(rehearsal);
  propose_other_form_of_scale(rehearsal, message);
}
