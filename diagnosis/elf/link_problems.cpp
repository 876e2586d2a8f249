#include "diagnosis/elf/link_problems.hpp"

#include <sys/statvfs.h>

#include <functional>

#include "diagnosis/elf/elf_symbols.hpp"
#include "support/demangle.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

using Object = LinkGraph::Object;
using Lookup = LinkGraph::Lookup;

constexpr std::size_t most_symbols = 16;
constexpr std::size_t most_libraries = 64;

// "ns::f[abi:cxx11](int)" and "ns::f(long)" are both "ns::f".
std::string bare_name(const std::string& symbol) {
  std::string name = replace_all(demangle(symbol), "[abi:cxx11]", "");
  name = replace_all(name, "__cxx11::", "");
  return name.substr(0, name.find('('));
}

class Analysis {
 public:
  Analysis(const LinkGraph& graph, const Environment& environment)
      : graph_(graph), environment_(environment) {}

  LinkProblems run(std::string_view message, bool reads_symbols) {
    for (const Lookup& lookup : graph_.lookups()) check_lookup(lookup);
    for (const Object& object : graph_.objects()) {
      if (object.file.problem) continue;
      check_mapping(object.file);
      if (reads_symbols) check_versions(object);
    }
    if (reads_symbols) check_symbols(message);
    return std::move(problems_);
  }

 private:
  const ElfSymbols& symbols_of(const std::string& path) {
    const auto [entry, is_new] = symbols_.try_emplace(path);
    if (is_new) entry->second = read_elf_symbols(path);
    return entry->second;
  }

  // The first sound copy that `object` hides and that `will_do`.
  std::string hidden_copy(const Object& object,
                          const std::function<bool(const std::string&)>& will_do) const {
    const Lookup* lookup = graph_.lookup_of(object);
    if (lookup == nullptr) return {};
    for (const std::string& path : lookup->later_candidates) {
      if (!same_file(path, object.file.path) && !read_elf_file(path).problem && will_do(path)) {
        return path;
      }
    }
    return {};
  }

  void check_lookup(const Lookup& lookup) {
    if (lookup.found == nullptr) {
      if (problems_.libraries.size() < most_libraries) {
        problems_.libraries.push_back(describe_missing(lookup));
      }
    } else if (const auto& problem = lookup.found->file.problem) {
      problems_.unusable.push_back({*problem, lookup.name, lookup.requester->file.path,
                                    hidden_copy(*lookup.found, [](auto&) { return true; })});
    }
  }

  MissingLibrary describe_missing(const Lookup& lookup) const {
    MissingLibrary missing{.name = lookup.name, .searched = lookup.searched};
    missing.skipped = lookup.skipped;
    for (const Object* each = lookup.requester; each != nullptr; each = each->loaded_by) {
      missing.needed_by.push_back(each->file.path);
    }
    const std::string name = file_name(lookup.name);
    const std::string family = name.substr(0, name.find(".so")) + ".so";
    const std::string beside = parent_folder(lookup.requester->file.path);
    Strings folders = lookup.searched;
    for (const std::string& likely :
         {beside, beside + "/lib", parent_folder(beside) + "/lib",
          environment_.get("CONDA_PREFIX") + "/lib", std::string("/usr/local/lib"),
          std::string("/usr/local/cuda/lib64"), std::string("/opt/rocm/lib")}) {
      add_once(folders, likely);
    }
    for (const std::string& folder : folders) {
      for (const std::string& entry : list_folder(folder).value_or(Strings{})) {
        const std::string path = join({folder, entry}, "/");
        if (!entry.starts_with(family) || read_elf_file(path).problem) continue;
        Strings& copies = entry == name ? missing.off_path : missing.other_versions;
        const auto is_twin = [&](auto& known) {
          return file_name(known) == entry && same_file(known, path);
        };
        if (std::ranges::none_of(copies, is_twin)) copies.push_back(path);
      }
    }
    return missing;
  }

  void check_mapping(const ElfFile& file) {
    if (file.wants_executable_stack) problems_.executable_stacks.push_back(file.path);
    struct statvfs mount{};
    if (statvfs(file.path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0) {
      problems_.on_noexec_mounts.push_back(file.path);
    }
  }

  void check_versions(const Object& object) {
    for (const VersionNeed& need : symbols_of(object.file.path).needed_versions) {
      const Object* library = graph_.find(need.library);
      if (library == nullptr || library->file.problem) continue;
      const ElfSymbols& offered = symbols_of(library->file.path);
      if (!offered.is_known || has(offered.offered_versions, need.version)) continue;
      const auto offers_it = [&](const std::string& path) {
        return has(symbols_of(path).offered_versions, need.version);
      };
      problems_.versions.push_back({need.version, offered.offered_versions, library->file.path,
                                    object.file.path, hidden_copy(*library, offers_it)});
    }
  }

  void check_symbols(std::string_view message) {
    std::vector<std::pair<const Object*, const Import*>> unresolved;
    const bool is_complete = problems_.libraries.empty() && problems_.unusable.empty();
    for (const Object& object : graph_.objects()) {
      if (object.file.problem) continue;
      for (const Import& import : symbols_of(object.file.path).imports) {
        const auto defines_it = [&](const Object& other) {
          return !other.file.problem && symbols_of(other.file.path).defines(import);
        };
        const bool is_named = contains(message, "undefined symbol: " + import.name);
        if (is_named) {
          unresolved.emplace(unresolved.begin(), &object, &import);
        } else if (is_complete && std::ranges::none_of(graph_.objects(), defines_it)) {
          unresolved.emplace_back(&object, &import);
        }
      }
    }
    unresolved.resize(std::min(unresolved.size(), most_symbols));
    for (const auto& [object, import] : unresolved) {
      problems_.symbols.push_back(describe_missing(*object, *import));
    }
  }

  MissingSymbol describe_missing(const Object& importer, const Import& import) {
    MissingSymbol missing{import.name, import.need.version, importer.file.path};
    const std::string bare = bare_name(import.name);
    // Mangled names hold their identifiers as they are, which spares demangling every export.
    const std::string plain = bare.substr(0, bare.find('<'));
    const std::string identifier = plain.substr(plain.find_last_of(":~ ") + 1);
    std::size_t least_distance = std::string::npos;
    for (const Object& library : graph_.objects()) {
      if (library.file.problem || &library == &importer) continue;
      const auto defines_it = [&](auto& path) { return symbols_of(path).defines(import); };
      if (missing.hidden.empty() && !defines_it(library.file.path)) {
        missing.hidden = hidden_copy(library, defines_it);
        if (!missing.hidden.empty()) missing.used = library.file.path;
      }
      for (const auto& [name, versions] : symbols_of(library.file.path).exports) {
        if (!contains(name, identifier) || bare_name(name) != bare) continue;
        const std::size_t distance = edit_distance(name, import.name);
        if (distance > least_distance || (distance == least_distance && name > missing.twin)) {
          continue;
        }
        least_distance = distance;
        missing.twin = name;
        missing.twin_library = library.file.path;
      }
    }
    return missing;
  }

  const LinkGraph& graph_;
  const Environment& environment_;
  std::map<std::string, ElfSymbols> symbols_;
  LinkProblems problems_;
};

}  // namespace

LinkProblems find_link_problems(const LinkGraph& graph, const Environment& environment,
                                std::string_view message, bool may_be_unheard) {
  const bool is_about_symbols =
      contains_any(message, {"undefined symbol", "version `", ", version "});
  return Analysis(graph, environment).run(message, may_be_unheard || is_about_symbols);
}

}  // namespace archreg
