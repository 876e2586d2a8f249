#include "redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void* engine;
static void (*report_missing)(const char* name);

void use_engine(void* library) { engine = library; }

void* engine_function(const char* name) {
  void* function = dlsym(engine, name);
  return function ? function : dlsym(RTLD_NEXT, name);
}

void on_missing_function(void (*handler)(const char* name)) { report_missing = handler; }

void* needed_function(const char* name) {
  void* function = engine_function(name);
  if (!function) report_missing(name);
  return function;
}

int do_nothing(void) { return 0; }

typedef struct {
  const redirection* table;
  size_t count;
  const void* address;  /* Null for every object. */
  const void* libllama; /* An address in it. */
  int matches;
  uint64_t bound_rows;
} request;

/* What the dynamic section says of one loaded object. */
typedef struct {
  uintptr_t base;
  const Elf64_Sym* symbols;
  const char* names;
  uintptr_t protected_start, protected_end; /* The pages that the loader made read-only. */
  bool is_unprotected;
  bool is_caller; /* libllama's calls of its own functions do not show that a server makes them. */
} object_view;

static bool matches(const char* pattern, const char* name) {
  while (*pattern && *pattern == *name) ++pattern, ++name;
  if (*pattern != '*') return *pattern == *name;
  const size_t rest = strlen(name);
  const size_t tail = strlen(++pattern);
  return rest >= tail && strcmp(name + rest - tail, pattern) == 0;
}

static bool is_import(const Elf64_Rela* relocation) {
  const uint32_t type = ELF64_R_TYPE(relocation->r_info);
#if defined(__x86_64__)
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
  (void)type;
  return false;
#endif
}

static bool protect(const object_view* object, int access) {
  const size_t size = object->protected_end - object->protected_start;
  return size == 0 || mprotect((void*)object->protected_start, size, access) == 0;
}

static void redirect_imports(object_view* object, const Elf64_Rela* first, size_t count,
                             request* wanted) {
  for (size_t i = 0; i < count; ++i) {
    if (!is_import(&first[i])) continue;
    const char* name = object->names + object->symbols[ELF64_R_SYM(first[i].r_info)].st_name;
    const redirection* row = wanted->table;
    const redirection* end = row + wanted->count;
    while (row < end && !matches(row->name, name)) ++row;
    if (row == end || !row->replacement) continue;
    if (!object->is_unprotected) object->is_unprotected = protect(object, PROT_READ | PROT_WRITE);
    if (!object->is_unprotected) return;
    if (row->original) *(void**)row->original = engine_function(name);
    *(void**)(object->base + first[i].r_offset) = row->replacement;
    ++wanted->matches;
    if (object->is_caller) wanted->bound_rows |= UINT64_C(1) << (row - wanted->table);
  }
}

static uintptr_t dynamic_value(const Elf64_Dyn* entry, int64_t tag) {
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* Some loaders add the base to these addresses in place, and some do not. */
static const void* dynamic_address(const Elf64_Dyn* entries, int64_t tag, uintptr_t base) {
  const uintptr_t value = dynamic_value(entries, tag);
  return (const void*)(value < base ? value + base : value);
}

static bool holds(const struct dl_phdr_info* object, const void* address) {
  for (int i = 0; i < object->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[i];
    const uintptr_t offset = (uintptr_t)address - object->dlpi_addr - segment->p_vaddr;
    if (segment->p_type == PT_LOAD && offset < segment->p_memsz) return true;
  }
  return false;
}

static int visit(struct dl_phdr_info* loaded, size_t size, void* argument) {
  (void)size;
  request* wanted = argument;
  if (wanted->address ? !holds(loaded, wanted->address) : holds(loaded, &engine)) return 0;
  object_view object = {.base = loaded->dlpi_addr,
                        .is_caller = wanted->address || !holds(loaded, wanted->libllama)};
  const Elf64_Dyn* entries = NULL;
  const uintptr_t page_mask = -(uintptr_t)getpagesize();
  for (int i = 0; i < loaded->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &loaded->dlpi_phdr[i];
    const uintptr_t start = object.base + segment->p_vaddr;
    if (segment->p_type == PT_DYNAMIC) entries = (const Elf64_Dyn*)start;
    if (segment->p_type != PT_GNU_RELRO) continue;
    object.protected_start = start & page_mask;
    object.protected_end = (start + segment->p_memsz) & page_mask;
  }
  if (!entries) return 0;
  object.symbols = dynamic_address(entries, DT_SYMTAB, object.base);
  object.names = dynamic_address(entries, DT_STRTAB, object.base);
  redirect_imports(&object, dynamic_address(entries, DT_RELA, object.base),
                   dynamic_value(entries, DT_RELASZ) / sizeof(Elf64_Rela), wanted);
  redirect_imports(&object, dynamic_address(entries, DT_JMPREL, object.base),
                   dynamic_value(entries, DT_PLTRELSZ) / sizeof(Elf64_Rela), wanted);
  if (object.is_unprotected) protect(&object, PROT_READ);
  return 0;
}

static int redirect(request wanted) {
  dl_iterate_phdr(visit, &wanted);
  for (size_t i = 0; i < wanted.count; ++i) {
    const redirection* row = &wanted.table[i];
    if (row->is_needed && !(wanted.bound_rows >> i & 1)) report_missing(row->name);
  }
  return wanted.matches;
}

int redirect_calls_from(const void* address, const redirection* table, size_t count) {
  return address ? redirect((request){.table = table, .count = count, .address = address}) : 0;
}

int redirect_all_calls(const redirection* table, size_t count) {
  return redirect(
      (request){.table = table, .count = count, .libllama = engine_function("llama_log_set")});
}
