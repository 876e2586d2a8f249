/* Preloaded into a second run of a plugin that failed with libcrypto loaded. It reports who asks
 * OpenSSL for which digest and whether the policy allows it. It only watches: every call reaches
 * OpenSSL unchanged. */
#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <string.h>

#include "channel.h"

#define EXPORTED __attribute__((visibility("default")))

static int find_libcrypto(struct dl_phdr_info* object, size_t size, void* path) {
  (void)size;
  const char* name = strrchr(object->dlpi_name, '/');
  if (!name || strncmp(name, "/libcrypto", strlen("/libcrypto")) != 0) return 0;
  *(const char**)path = object->dlpi_name;
  return 1;
}

/* RTLD_NEXT would not do: a plugin's libcrypto is outside the global scope. */
static void* real(const char* name) {
  const char* path = NULL;
  dl_iterate_phdr(find_libcrypto, (void*)&path);
  return path ? dlsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), name) : NULL;
}

static void report(const char* algorithm, int allowed, void* return_address) {
  Dl_info caller = {0};
  dladdr(return_address, &caller);
  /* OpenSSL's own libraries try every algorithm at start, and get by without. */
  if (!caller.dli_fname || strstr(caller.dli_fname, "/libssl") ||
      strstr(caller.dli_fname, "/libcrypto")) {
    return;
  }
  channel_send("digest", algorithm, allowed ? "allowed" : "refused", caller.dli_fname,
               caller.dli_sname);
}

static const char* name_of(const void* method) {
  const char* (*get_name)(const void*) = real("EVP_MD_get0_name");
  return method && get_name ? get_name(method) : "";
}

__attribute__((constructor)) static void start(void) { channel_open(); }

EXPORTED void* EVP_MD_fetch(void* context, const char* name, const char* properties) {
  void* (*next)(void*, const char*, const char*) = real("EVP_MD_fetch");
  void* method = next(context, name, properties);
  report(name, method != NULL, __builtin_return_address(0));
  return method;
}

/* Defines a wrapper of an OpenSSL function that returns 1 on success. */
#define WATCH(function, algorithm, parameters, arguments)        \
  EXPORTED int function parameters {                             \
    __typeof__(function)* next = real(#function);                \
    const int result = next arguments;                           \
    report(algorithm, result == 1, __builtin_return_address(0)); \
    return result;                                               \
  }

WATCH(EVP_DigestInit, name_of(method), (void* state, const void* method), (state, method))
WATCH(EVP_DigestInit_ex, name_of(method), (void* state, const void* method, void* engine),
      (state, method, engine))
WATCH(EVP_DigestInit_ex2, name_of(method), (void* state, const void* method, const void* params),
      (state, method, params))
WATCH(EVP_Digest, name_of(method),
      (const void* data, size_t size, void* out, void* out_size, const void* method, void* engine),
      (data, size, out, out_size, method, engine))
WATCH(EVP_Q_digest, name,
      (void* context, const char* name, const char* properties, const void* data, size_t size,
       void* out, void* out_size),
      (context, name, properties, data, size, out, out_size))
