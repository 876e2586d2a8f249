#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "support/strings.hpp"

namespace archreg {

struct VersionNeed {
  std::string library;  // As the importer names it.
  std::string version;
};

struct Import {
  std::string name;
  VersionNeed need;  // Empty if the import has no version.
};

// A file's dynamic symbols. Weak imports, which may stay unresolved, are left out.
struct ElfSymbols {
  bool is_known = false;  // False if the file has no section headers to find them by.
  std::vector<Import> imports;
  std::unordered_map<std::string, Strings> exports;  // Name -> versions; "" is none.
  std::vector<VersionNeed> needed_versions;
  Strings offered_versions;

  bool defines(const Import& import) const;
};

ElfSymbols read_elf_symbols(const std::string& path);

}  // namespace archreg
