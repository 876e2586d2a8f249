/* Reads what llama-server answers to a request. */
#pragma once

#include <stdbool.h>

/* The string that follows the first such key, unescaped, or null. The caller frees it. */
char* json_text(const char* json, const char* key);

typedef struct {
  bool is_deliberate; /* The template called raise_exception. */
  char line[16];      /* Empty where the message has none. */
  char reason[512];
} template_error;

/* llama.cpp has had two Jinja engines, and each surrounds its reason with an excerpt. */
template_error read_template_error(const char* message);
