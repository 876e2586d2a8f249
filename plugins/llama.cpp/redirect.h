/* Finds the engine's functions, and sends chosen calls between its libraries to the adapter.
 * Going by names keeps the adapter free of llama.cpp's struct layouts, which differ by build. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Stand in for llama.cpp's parameter structs. A struct this large is passed and returned in
 * memory, so the bytes beyond the real one are never looked at. */
typedef struct {
  _Alignas(8) unsigned char bytes[248];
} opaque_params;

/* How every ggml_tensor begins. */
typedef struct {
  int type;
  void* buffer;
  int64_t sizes[4];
} tensor;

/* `library` is the handle of libllama. */
void use_engine(void* library);

/* The function itself, whatever has been redirected. Null if this build lacks it. */
void* engine_function(const char* name);

/* `handler` gets the name of a needed function that this build lacks, or no longer calls. It does
 * not return. */
void on_missing_function(void (*handler)(const char* name));
void* needed_function(const char* name);

/* Each declares a pointer to the engine's function `name`, under that name. */
#define ENGINE_FUNCTION(result, name, ...) \
  result (*const name)(__VA_ARGS__) = needed_function(#name)
#define OPTIONAL_FUNCTION(result, name, ...) \
  result (*const name)(__VA_ARGS__) = engine_function(#name)

typedef struct {
  const char* name;  /* One `*` may stand for any text. */
  void* replacement; /* Null exempts a name from the rows below. */
  void* original;    /* The address of a pointer that gets the function itself, or null. */
  bool is_needed;    /* A stage rests on it. Without any other row, a start only takes longer. */
} redirection;

/* A replacement for functions that return nothing, or 0 for success. */
int do_nothing(void);

/* Redirects the calls that one library makes: the one that `address` lies in. Returns how many of
 * its imports matched. A table has at most 64 rows. */
int redirect_calls_from(const void* address, const redirection* table, size_t count);

/* Redirects the calls that any loaded object but the adapter makes. */
int redirect_all_calls(const redirection* table, size_t count);
