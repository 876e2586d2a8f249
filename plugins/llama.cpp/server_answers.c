#include "server_answers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The server writes only control characters as \u, so each escape stands for one byte. */
static char unescape(const char** at) {
  static const char letters[] = "bfnrt";
  const char letter = *(*at)++;
  if (letter == 'u' && strnlen(*at, 4) == 4) {
    const char digits[] = {(*at)[2], (*at)[3], '\0'};
    const long code = strtol(digits, NULL, 16);
    *at += 4;
    return (char)(code ? code : ' ');
  }
  const char* known = strchr(letters, letter);
  return (char)(known ? "\b\f\n\r\t"[known - letters] : letter);
}

char* json_text(const char* json, const char* key) {
  char lead[64];
  snprintf(lead, sizeof lead, "\"%s\":\"", key);
  const char* at = json ? strstr(json, lead) : NULL;
  char* text = at ? malloc(strlen(at)) : NULL;
  if (!text) return NULL;
  char* end = text;
  for (at += strlen(lead); *at && *at != '"'; ++end) {
    *end = *at++;
    if (*end == '\\' && *at) *end = unescape(&at);
  }
  *end = '\0';
  return text;
}

static const char* after(const char* text, const char* lead) {
  const char* found = strstr(text, lead);
  return found ? found + strlen(lead) : NULL;
}

/* The older engine does not mark such an error, but its excerpt shows the call with that text. */
static bool quotes_its_raise(const char* message) {
  for (const char* call = message; (call = after(call, "raise_exception("));) {
    call += strspn(call, " ");
    const size_t size = *call == '"' || *call == '\'' ? strcspn(call + 1, "\"'\\\n") : 0;
    if (size > 0 && strncmp(message, call + 1, size) == 0) return true;
  }
  return false;
}

template_error read_template_error(const char* message) {
  template_error error = {0};
  const char* raised = after(message, "\nError: Jinja Exception: ");
  const char* reason = raised ? raised : after(message, "\nError: ");
  if (!reason) reason = message;
  const char* older_place = strstr(reason, " at row ");
  const size_t size = older_place ? (size_t)(older_place - reason) : strlen(reason);
  snprintf(error.reason, sizeof error.reason, "%.*s", (int)size, reason);
  const char* line = after(message, older_place ? " at row " : " at line ");
  if (line) sscanf(line, "%15[0-9]", error.line);
  error.is_deliberate = raised || quotes_its_raise(message);
  return error;
}
