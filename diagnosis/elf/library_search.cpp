#include "diagnosis/elf/library_search.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>

#if defined(__x86_64__)
#include <sys/platform/x86.h>
#endif

#include <cstring>

#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {
namespace {

// The loader's built-in folders: its search list for libc, which has no run path. archreg's own
// processes have no LD_LIBRARY_PATH either.
const Strings& system_folders() {
  static const Strings folders = [] {
    Strings found;
    void* libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    Dl_serinfo sizes{};
    if (libc == nullptr || dlinfo(libc, RTLD_DI_SERINFOSIZE, &sizes) != 0) return found;
    std::vector<Dl_serinfo> storage(sizes.dls_size / sizeof sizes + 1, sizes);
    if (dlinfo(libc, RTLD_DI_SERINFO, storage.data()) != 0) return found;
    const Dl_serpath* paths = storage[0].dls_serpath;
    for (unsigned i = 0; i < sizes.dls_cnt; ++i) found.emplace_back(paths[i].dls_name);
    return found;
  }();
  return folders;
}

// This is what $PLATFORM means. On Intel's CPUs the loader puts a name of its own in the place of
// the kernel's; see glibc's sysdeps/x86/cpu-features.c.
std::string platform_name() {
#if defined(__x86_64__)
  if (__builtin_cpu_is("intel")) {
    const auto has_all = [](std::initializer_list<unsigned> features) {
      return std::ranges::all_of(features, x86_cpu_active);
    };
    if (has_all({x86_cpu_AVX512CD, x86_cpu_AVX512ER, x86_cpu_AVX512PF})) return "xeon_phi";
    if (has_all({x86_cpu_AVX2, x86_cpu_FMA, x86_cpu_BMI1, x86_cpu_BMI2, x86_cpu_LZCNT,
                 x86_cpu_MOVBE, x86_cpu_POPCNT})) {
      return "haswell";
    }
  }
#endif
  const auto* platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
  return platform != nullptr ? platform : "";
}

// Before glibc 2.37 the loader tries every combination of these, each nested in this order.
Strings legacy_subfolder_names() {
  if (strverscmp(gnu_get_libc_version(), "2.37") >= 0) return {};
  Strings names{"tls", platform_name()};
#if defined(__x86_64__)
  constexpr unsigned long avx512_1 = 1 << 2;
  if ((getauxval(AT_HWCAP) & avx512_1) != 0) names.emplace_back("avx512_1");
  names.emplace_back("x86_64");
#endif
  return names;
}

// The loader tries these subfolders for this CPU before a folder itself.
const Strings& cpu_subfolders() {
  static const Strings subfolders = [] {
    Strings found;
    const std::string level = cpu_level();
    for (const char* each : {"x86-64-v4", "x86-64-v3", "x86-64-v2"}) {
      if (level.starts_with("x86-64") && level >= each) {
        found.push_back(std::string("glibc-hwcaps/") + each);
      }
    }
    const Strings names = legacy_subfolder_names();
    for (std::size_t set = (1U << names.size()) - 1; set > 0; --set) {
      Strings chosen;
      for (std::size_t index = 0; index < names.size(); ++index) {
        if (((set >> (names.size() - 1 - index)) & 1) != 0) chosen.push_back(names[index]);
      }
      add_once(found, join(chosen, "/"));
    }
    return found;
  }();
  return subfolders;
}

// The cache is a header, then entries that hold the offsets of a name and of its path.
Strings paths_in_cache(std::string_view cache, const std::string& name) {
  constexpr std::size_t count_at = 20;
  constexpr std::size_t header_size = 48;
  constexpr std::size_t entry_size = 24;
  cache.remove_prefix(std::min(cache.find("glibc-ld.so.cache1.1"), cache.size()));
  const auto word = [&](std::size_t at) {
    std::uint32_t value = 0;
    if (at + sizeof value <= cache.size()) std::memcpy(&value, &cache[at], sizeof value);
    return value;
  };
  const auto text = [&](std::size_t at) {
    const std::string_view rest = cache.substr(std::min(at, cache.size()));
    return rest.substr(0, rest.find('\0'));
  };
  Strings paths;
  const std::size_t count = std::min<std::size_t>(word(count_at), cache.size() / entry_size);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t entry = header_size + i * entry_size;
    if (text(word(entry + 4)) == name) paths.emplace_back(text(word(entry + 8)));
  }
  return paths;
}

}  // namespace

Strings library_path_entries(const Environment& environment) {
  const std::string path = environment.get("LD_LIBRARY_PATH");
  return path.empty() ? Strings{} : split(path, ":;", EmptyPieces::keep);
}

Strings preload_entries(const Environment& environment) {
  return split(environment.get("LD_PRELOAD"), " :");
}

Strings system_preload_entries() {
  Strings entries;
  for (const auto& line : split(read_file(std::string(system_preload_file)).value_or(""), "\n")) {
    for (auto& entry : split(line.substr(0, line.find('#')), " \t:")) entries.push_back(entry);
  }
  return entries;
}

LibrarySearch::LibrarySearch(const Environment& environment, std::string working_folder)
    : library_path_(library_path_entries(environment)),
      working_folder_(std::move(working_folder)) {}

std::string LibrarySearch::expand(std::string entry, const ElfFile* owner) const {
  const auto substitute = [&](const std::string& token, std::string_view value) {
    entry = replace_all(replace_all(entry, "${" + token + "}", value), "$" + token, value);
  };
  if (owner != nullptr) substitute("ORIGIN", parent_folder(owner->path));
  if (!system_folders().empty()) substitute("LIB", system_folders()[0].substr(1));
  if (contains(entry, "PLATFORM")) substitute("PLATFORM", platform_name());
  while (entry.size() > 1 && entry.ends_with('/')) entry.pop_back();
  if (entry.empty()) entry = ".";
  return working_folder_.empty() ? entry : absolute_path(entry, working_folder_);
}

LibrarySearch::Place LibrarySearch::in_folder(const std::string& folder,
                                              const std::string& name) const {
  // As the loader does, this looks only once at which subfolders a folder has.
  const auto [known, is_new] = folders_.try_emplace(folder, Place{folder});
  if (Place& place = known->second; is_new) {
    for (const std::string& subfolder : cpu_subfolders()) {
      const std::string top = folder + "/" + subfolder.substr(0, subfolder.find('/'));
      if (has(place.absent_folders, top) || !exists(top)) {
        add_once(place.absent_folders, top);
      } else {
        place.candidates.push_back(folder + "/" + subfolder);
      }
    }
    place.candidates.push_back(folder);
  }
  Place place = known->second;
  for (std::string& candidate : place.candidates) candidate += "/" + name;
  return place;
}

std::vector<LibrarySearch::Place> LibrarySearch::places(
    const std::string& name, std::span<const ElfFile* const> requesters) const {
  const ElfFile* asker = requesters.empty() ? nullptr : requesters.front();
  if (contains(name, "/")) {
    // A file's own name may hold what looks like a token.
    const std::string path = name.starts_with('/') && exists(name) ? name : expand(name, asker);
    return {{parent_folder(path), {path}}};
  }
  Strings folders;
  const auto add = [&](const Strings& entries, const ElfFile* owner) {
    for (const std::string& entry : entries) add_once(folders, expand(entry, owner));
  };
  if (asker != nullptr && asker->runpath.empty()) {
    for (const ElfFile* requester : requesters) add(requester->rpath, requester);
  }
  add(library_path_, requesters.empty() ? nullptr : requesters.back());
  if (asker != nullptr) add(asker->runpath, asker);

  std::vector<Place> found;
  for (const std::string& folder : folders) found.push_back(in_folder(folder, name));
  const std::string cache_file(loader_cache_file);
  if (!loader_cache_) loader_cache_ = read_file(cache_file).value_or("");
  found.push_back({cache_file, paths_in_cache(*loader_cache_, name)});
  for (const std::string& folder : system_folders()) found.push_back(in_folder(folder, name));
  return found;
}

}  // namespace archreg
