#include "diagnosis/protocol/memory_map.hpp"

namespace archreg {

MemoryMap::MemoryMap(std::string_view text) {
  for (const std::string& line : split(text, "\n")) {
    const std::size_t slash = line.find('/');
    const Strings fields = split(std::string_view(line).substr(0, slash), " ");
    if (slash == std::string::npos || fields.size() < 3) continue;
    const Strings range = split(fields[0], "-");
    if (range.size() != 2) continue;
    const auto number = [](std::string_view digits) {
      return parse_number<std::uint64_t>(digits, 16).value_or(0);
    };
    regions_.push_back({number(range[0]), number(range[1]), number(fields[2]),
                        contains(fields[1], "x"), replace_all(line.substr(slash), "\\012", "\n")});
  }
}

Strings MemoryMap::code_files() const {
  Strings files;
  for (const Region& region : regions_) {
    if (region.is_code) add_once(files, region.path);
  }
  return files;
}

Frame MemoryMap::locate(std::uint64_t address) const {
  const Region* first_of_object = nullptr;
  for (const Region& region : regions_) {
    if (first_of_object == nullptr || region.path != first_of_object->path) {
      first_of_object = &region;
    }
    if (address >= region.start && address < region.end) {
      return {region.path, address - first_of_object->start + first_of_object->file_offset};
    }
  }
  return {.offset = address};
}

}  // namespace archreg
