#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "diagnosis/elf/elf_file.hpp"
#include "support/environment.hpp"

namespace archreg {

inline constexpr std::string_view loader_cache_file = "/etc/ld.so.cache";
inline constexpr std::string_view system_preload_file = "/etc/ld.so.preload";

// Where glibc's loader looks for a library, in its order (see ld.so(8)).
class LibrarySearch {
 public:
  // Relative paths start at `working_folder`, or stay relative if that is empty.
  explicit LibrarySearch(const Environment& environment, std::string working_folder = {});

  struct Place {
    std::string folder;      // Or the loader's cache file.
    Strings candidates;      // Paths that the loader would try here.
    Strings absent_folders;  // Subfolders that it would try if they existed.
  };

  // `requesters` starts with the object that asks, and goes on with those that loaded it.
  std::vector<Place> places(const std::string& name,
                            std::span<const ElfFile* const> requesters) const;

 private:
  std::string expand(std::string entry, const ElfFile* owner) const;
  Place in_folder(const std::string& folder, const std::string& name) const;

  Strings library_path_;
  std::string working_folder_;
  mutable std::optional<std::string> loader_cache_;
  mutable std::map<std::string, Place> folders_;  // Their candidates lack the library's name.
};

// The entries of LD_LIBRARY_PATH and LD_PRELOAD, split as the loader splits them.
Strings library_path_entries(const Environment& environment);
Strings preload_entries(const Environment& environment);
Strings system_preload_entries();

}  // namespace archreg
