/* Wraps dlopen and dlclose, so that the cache learns of libraries that a plugin looked for in vain
 * or unloaded again: its answer depends on those too. */
#include "loader_hooks.h"

#include <dlfcn.h>
#include <link.h>

#include "channel.h"

static int report_object(struct dl_phdr_info* object, size_t size, void* record) {
  (void)size;
  if (object->dlpi_name[0]) channel_send(record, object->dlpi_name);
  return 0;
}

void report_objects(const char* record) { dl_iterate_phdr(report_object, (void*)record); }

__attribute__((noinline)) static void report_request(const char* name, void* caller) {
  Dl_info requester = {0};
  dladdr(caller, &requester);
  channel_send("dlopen", name, requester.dli_fname);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
__attribute__((visibility("default"))) void* dlopen(const char* name, int flags) {
  if (name && !(flags & RTLD_NOLOAD)) report_request(name, __builtin_return_address(0));
  void* (*next)(const char*, int) = dlsym(RTLD_NEXT, "dlopen");
  /* Must stay a tail call: the loader searches the run path of the object that it returns to. */
  return next(name, flags);
}

__attribute__((visibility("default"))) int dlclose(void* handle) {
  report_objects("loaded");
  int (*next)(void*) = dlsym(RTLD_NEXT, "dlclose");
  return next(handle);
}
