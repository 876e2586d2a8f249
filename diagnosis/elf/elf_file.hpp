#pragma once

#include <optional>
#include <string>

#include "support/strings.hpp"

namespace archreg {

enum class Defect {
  missing,
  dangling_link,
  unreadable,
  not_a_file,
  not_elf,
  truncated,
  foreign_cpu,
  not_shared,
};
std::string_view name_of(Defect defect);

// Why the loader cannot use a file.
struct BadBinary {
  std::string path;
  Defect defect = Defect::missing;
  std::string detail;  // Completes "PATH ...": "is truncated: ...".
};

// What the loader reads from a file's headers.
struct ElfFile {
  std::string path;
  std::optional<BadBinary> problem;
  bool is_program = false;
  bool wants_executable_stack = false;
  std::string interpreter;
  std::string soname;
  Strings needed;
  Strings rpath;  // As written; empty if there is a runpath, which overrides it.
  Strings runpath;
  Strings declared_architectures;  // From archreg's notes; read from a damaged file too.
};

// Never loads the file. Throws Error only if this process is out of descriptors or memory.
ElfFile read_elf_file(const std::string& path);

}  // namespace archreg
