/* GCC's static runtime calls two functions that glibc gained after 2.34, if the build host has
 * them. These hidden ones take their place, so that the programs start on older hosts too. */
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 35)

static int (*hosts_own)(void*, struct dl_find_object*);

/* The host's own takes no lock, which matters in a signal handler and after a fork. */
__attribute__((constructor)) static void look_for_hosts_own(void) {
  *(void**)&hosts_own = dlvsym(RTLD_DEFAULT, "_dl_find_object", "GLIBC_2.35");
}

struct search {
  uintptr_t address;
  struct dl_find_object* found;
};

static int look_in(struct dl_phdr_info* object, size_t size, void* data) {
  (void)size;
  const struct search* search = data;
  uintptr_t frames = 0;
  int holds_address = 0;
  for (int index = 0; index < object->dlpi_phnum; ++index) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[index];
    const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) holds_address = 1;
    if (segment->p_type == PT_GNU_EH_FRAME) frames = start;
  }
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
  if (holds_address) *search->found = (struct dl_find_object){.dlfo_eh_frame = (void*)frames};
  return holds_address;
}

/* The unwinder reads only dlfo_eh_frame. */
int find_object(void* address, struct dl_find_object* found) __asm__("_dl_find_object");
int find_object(void* address, struct dl_find_object* found) {
  if (hosts_own) return hosts_own(address, found);
  struct search search = {(uintptr_t)address, found};
  return dl_iterate_phdr(look_in, &search) ? 0 : -1;
}

#endif

/* For std::random_device. */
uint32_t random_number(void) __asm__("arc4random");
uint32_t random_number(void) {
  uint32_t number = 0;
  if (getentropy(&number, sizeof number) != 0) abort();
  return number;
}
