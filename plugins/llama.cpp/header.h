/* Reads a gguf_context through ggml. */
#pragma once

#include <stdbool.h>

/* As gguf_init_params. */
typedef struct {
  bool has_no_data;
  void* context;
} header_params;

/* Null unless the key is there and holds a string. */
const char* text_of(const void* header, const char* key);
