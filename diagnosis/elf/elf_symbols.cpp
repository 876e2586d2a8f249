#include "diagnosis/elf/elf_symbols.hpp"

#include <map>

#include "diagnosis/elf/elf_handle.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr int most_versions = 4096;

struct Section {
  Elf* elf = nullptr;
  Elf_Data* data = nullptr;
  std::size_t strings = 0;

  std::string text(std::size_t offset) const {
    const char* found = elf_strptr(elf, strings, offset);
    return found != nullptr ? found : "";
  }
};

Section find_section(Elf* elf, GElf_Word type) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) {
      return {elf, elf_getdata(section, nullptr), header.sh_link};
    }
  }
  return {};
}

using VersionsByIndex = std::map<int, VersionNeed>;

void read_definitions(const Section& section, ElfSymbols& symbols, VersionsByIndex& versions) {
  GElf_Verdef definition{};
  unsigned at = 0;
  for (int i = 0; i < most_versions; ++i, at += definition.vd_next) {
    GElf_Verdaux name{};
    if (gelf_getverdef(section.data, static_cast<int>(at), &definition) == nullptr ||
        gelf_getverdaux(section.data, static_cast<int>(at + definition.vd_aux), &name) == nullptr) {
      return;
    }
    if ((definition.vd_flags & VER_FLG_BASE) == 0) {
      symbols.offered_versions.push_back(section.text(name.vda_name));
      versions[definition.vd_ndx] = {.version = symbols.offered_versions.back()};
    }
    if (definition.vd_next == 0) return;
  }
}

void read_needs(const Section& section, ElfSymbols& symbols, VersionsByIndex& versions) {
  GElf_Verneed need{};
  int budget = most_versions;
  for (unsigned at = 0; budget-- > 0; at += need.vn_next) {
    if (gelf_getverneed(section.data, static_cast<int>(at), &need) == nullptr) return;
    GElf_Vernaux item{};
    unsigned item_at = at + need.vn_aux;
    for (int i = 0; i < need.vn_cnt && budget-- > 0; ++i, item_at += item.vna_next) {
      if (gelf_getvernaux(section.data, static_cast<int>(item_at), &item) == nullptr) break;
      const VersionNeed wanted{section.text(need.vn_file), section.text(item.vna_name)};
      versions[item.vna_other] = wanted;
      if ((item.vna_flags & VER_FLG_WEAK) == 0) symbols.needed_versions.push_back(wanted);
    }
    if (need.vn_next == 0) return;
  }
}

}  // namespace

bool ElfSymbols::defines(const Import& import) const {
  const auto found = exports.find(import.name);
  return found != exports.end() && (import.need.version.empty() || has(found->second, "") ||
                                    has(found->second, import.need.version));
}

ElfSymbols read_elf_symbols(const std::string& path) {
  ElfSymbols symbols;
  const Descriptor file = open_for_reading(path);
  const ElfHandle elf = begin_elf(file.get());
  VersionsByIndex versions;
  read_definitions(find_section(elf.get(), SHT_GNU_verdef), symbols, versions);
  read_needs(find_section(elf.get(), SHT_GNU_verneed), symbols, versions);

  const Section table = find_section(elf.get(), SHT_DYNSYM);
  const Section version_indexes = find_section(elf.get(), SHT_GNU_versym);
  symbols.is_known = table.data != nullptr;
  GElf_Sym symbol{};
  for (int i = 1; gelf_getsym(table.data, i, &symbol) != nullptr; ++i) {
    GElf_Versym index = 0;
    gelf_getversym(version_indexes.data, i, &index);
    const VersionNeed& version = versions[index & 0x7fff];
    const int binding = GELF_ST_BIND(symbol.st_info);
    if (binding == STB_LOCAL) continue;
    if (symbol.st_shndx != SHN_UNDEF) {
      symbols.exports[table.text(symbol.st_name)].push_back(version.version);
    } else if (binding != STB_WEAK) {
      symbols.imports.push_back({table.text(symbol.st_name), version});
    }
  }
  return symbols;
}

}  // namespace archreg
