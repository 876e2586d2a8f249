#pragma once

#include <gelf.h>

#include <memory>

namespace archreg {

using ElfHandle = std::unique_ptr<Elf, int (*)(Elf*)>;

// Reads rather than maps, so that a file cut short meanwhile cannot raise SIGBUS here.
inline ElfHandle begin_elf(int descriptor) {
  [[maybe_unused]] static const unsigned initialised = elf_version(EV_CURRENT);
  return {elf_begin(descriptor, ELF_C_READ, nullptr), elf_end};
}

}  // namespace archreg
