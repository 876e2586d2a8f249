#include "header.h"

#include <stdint.h>

#include "redirect.h"

enum { STRING_TYPE = 8 };

const char* text_of(const void* header, const char* key) {
  ENGINE_FUNCTION(int64_t, gguf_find_key, const void*, const char*);
  ENGINE_FUNCTION(int, gguf_get_kv_type, const void*, int64_t);
  ENGINE_FUNCTION(const char*, gguf_get_val_str, const void*, int64_t);
  const int64_t index = gguf_find_key(header, key);
  const bool is_text = index >= 0 && gguf_get_kv_type(header, index) == STRING_TYPE;
  return is_text ? gguf_get_val_str(header, index) : NULL;
}
