// Each rule here needs two things to agree: what was seen to happen, and what the files show.

#include <fmt/format.h>

#include <csignal>

#include "diagnosis/rules.hpp"
#include "support/demangle.hpp"
#include "support/files.hpp"

namespace archreg::rules {
namespace {

// A command's stderr may be a terminal, so the loader's message is not always to be had. Its exit
// from inside the loader says as much.
bool loader_gave_up_unheard(const Evidence& evidence) {
  const Ending& ending = evidence.ending;
  if (!evidence.is_command || ending.exit_code.value_or(0) == 0) return false;
  if (ending.backtrace.empty()) return ending.exit_code == 127 && evidence.standard_error.empty();
  return file_name(ending.backtrace[0].object).starts_with("ld-linux") &&
         !contains(evidence.last_words(), ": ");
}

// The first of `problems` that the failure is known to be about.
template <typename Problem, typename Matches>
const Problem* observed(const Evidence& evidence, const std::vector<Problem>& problems,
                        Matches matches) {
  const std::string words = evidence.last_words();
  for (const Problem& problem : problems) {
    if (matches(words, problem)) return &problem;
  }
  return loader_gave_up_unheard(evidence) && !problems.empty() ? problems.data() : nullptr;
}

Diagnosis invalid_binary(const BadBinary& binary, const std::string& needed_by) {
  std::string remedy = "Replace it with a complete copy of the real library.";
  if (binary.defect == Defect::foreign_cpu) remedy = "Install the build for this host's CPU.";
  if (binary.defect == Defect::unreadable) remedy = "Give this user permission to read it.";
  if (binary.defect == Defect::dangling_link) remedy = "Restore the link's target, or remove it.";
  if (binary.defect == Defect::missing) remedy = "Install it, or correct the path in the settings.";
  if (binary.defect == Defect::not_shared) remedy = "Name a shared library, built with -shared.";
  Diagnosis diagnosis{.cause = Cause::invalid_binary,
                      .culprit = binary.path,
                      .summary = fmt::format("{} {}.", binary.path, binary.detail),
                      .remedy = remedy,
                      .facts = {{"defect", std::string(name_of(binary.defect))}}};
  if (!needed_by.empty()) {
    diagnosis.summary += fmt::format(" {} needs it.", needed_by);
    diagnosis.facts["needed_by"] = needed_by;
  }
  return diagnosis;
}

std::string where_to_get(const std::string& library) {
  if (starts_with_any(library, {"libcuda.so", "libnvidia-"})) {
    return " It is part of the NVIDIA driver; a container gets it by being started with GPU "
           "access.";
  }
  if (starts_with_any(library, {"libcudart", "libcublas", "libcufft", "libcurand", "libcusparse",
                                "libcusolver", "libnvrtc", "libnvJitLink", "libcupti"})) {
    return " It is part of the CUDA toolkit's libraries.";
  }
  if (starts_with_any(library, {"libamdhip", "libhip", "librocblas"}))
    return " It is part of ROCm.";
  return "";
}

std::string missing_library_remedy(const MissingLibrary& missing) {
  if (!missing.off_path.empty()) {
    return fmt::format("Add {}, which has it, to LD_LIBRARY_PATH.",
                       parent_folder(missing.off_path[0]));
  }
  if (contains(missing.name, "/")) return fmt::format("Put the library at {}.", missing.name);
  if (!missing.other_versions.empty()) {
    return fmt::format("Install {}, or use a build of {} made for {}, which is here.", missing.name,
                       file_name(missing.needed_by[0]), file_name(missing.other_versions.back()));
  }
  return fmt::format("Install {}, or add its folder to LD_LIBRARY_PATH.{}", missing.name,
                     where_to_get(missing.name));
}

bool has_new_string_abi(const std::string& symbol) { return contains(symbol, "cxx11"); }

std::string missing_symbol_remedy(const MissingSymbol& missing) {
  const std::string importer = file_name(missing.needed_by);
  const std::string library = file_name(missing.twin_library);
  if (missing.twin.empty()) {
    return fmt::format(
        "Install the library versions that {} was built against, or rebuild it "
        "against those that are here.",
        importer);
  }
  if (has_new_string_abi(missing.symbol) != has_new_string_abi(missing.twin)) {
    return fmt::format("Rebuild {} with -D_GLIBCXX_USE_CXX11_ABI={}, as {} was built.", importer,
                       has_new_string_abi(missing.twin) ? 1 : 0, library);
  }
  if (missing.symbol.starts_with("_Z") != missing.twin.starts_with("_Z")) {
    return fmt::format("Declare it extern \"C\" in both {} and {}.", importer, library);
  }
  if (missing.symbol == missing.twin) {
    return fmt::format("Link {} against a build of {} that has this symbol.", importer, library);
  }
  return fmt::format("Rebuild {} against this {}, or install the one that it was built against.",
                     importer, library);
}

}  // namespace

Diagnosis shadowed_library(const Shadowing& copies, const std::string& fault) {
  return {
      .cause = Cause::shadowed_library,
      .culprit = copies.used,
      .summary =
          fmt::format("{} is found first and {}; it hides {}.", copies.used, fault, copies.hidden),
      .remedy = fmt::format("Put {} before {} on LD_LIBRARY_PATH, or remove {}.",
                            parent_folder(copies.hidden), parent_folder(copies.used), copies.used),
      .facts = {{"used", copies.used}, {"hidden", copies.hidden}}};
}

Finding invalid_subject(const Evidence& evidence) {
  if (!evidence.bad_subject) return std::nullopt;
  return invalid_binary(*evidence.bad_subject, "");
}

Finding invalid_dependency(const Evidence& evidence) {
  // The loader maps a truncated file without complaint, and faults when it touches the gap.
  const auto signal = evidence.ending.signal;
  const bool faulted =
      signal == SIGBUS || (signal == SIGSEGV && evidence.blamed_frame() == nullptr);
  const auto* library =
      observed(evidence, evidence.links.unusable, [&](auto& words, const UnusableLibrary& each) {
        return contains(words, each.binary.path + ":") || contains(words, each.name + ":") ||
               (faulted && each.binary.defect != Defect::not_a_file);
      });
  if (library == nullptr) return std::nullopt;
  if (library->hidden.empty()) return invalid_binary(library->binary, library->needed_by);
  return shadowed_library({library->binary.path, library->hidden}, library->binary.detail);
}

Finding refused_mapping(const Evidence& evidence) {
  const std::string words = evidence.last_words();
  const auto named = [&](const Strings& paths) {
    return std::ranges::find_if(paths,
                                [&](auto& path) { return contains(words, file_name(path) + ":"); });
  };
  const LinkProblems& links = evidence.links;
  if (const auto path = named(links.executable_stacks);
      path != links.executable_stacks.end() && contains(words, "executable stack")) {
    return Diagnosis{
        .cause = Cause::invalid_binary,
        .culprit = *path,
        .summary = *path + " asks for an executable stack, which this host refuses.",
        .remedy = "Link it with -z noexecstack, or run 'patchelf --clear-execstack' on it.",
        .facts = {{"defect", "executable_stack"}}};
  }
  if (const auto path = named(links.on_noexec_mounts);
      path != links.on_noexec_mounts.end() && contains(words, "failed to map segment")) {
    return Diagnosis{.cause = Cause::invalid_binary,
                     .culprit = *path,
                     .summary = *path + " is on a file system mounted noexec.",
                     .remedy = "Move it to a file system that allows execution.",
                     .facts = {{"defect", "noexec_mount"}}};
  }
  return std::nullopt;
}

// The loader names only the library it could not find; the user needs to know who wanted it.
Finding missing_library(const Evidence& evidence) {
  const auto* missing =
      observed(evidence, evidence.links.libraries, [](auto& words, const MissingLibrary& each) {
        const std::size_t at = words.find(each.name);
        const std::size_t end = at + each.name.size();
        // "libdep.so.1" is not named by "libdep.so.12".
        return at != std::string::npos && words.find_first_of("0123456789", end) != end;
      });
  if (missing == nullptr) return std::nullopt;
  const std::string& needed_by = missing->needed_by[0];
  if (!missing->skipped.empty()) return invalid_binary(missing->skipped[0], needed_by);

  Strings chain = missing->needed_by;
  if (chain.size() > 1 && is_runtime(chain.back())) chain.pop_back();
  Strings also_missing;
  for (const MissingLibrary& other : evidence.links.libraries) {
    if (other.name != missing->name) add_once(also_missing, other.name);
  }
  Diagnosis diagnosis{.cause = Cause::missing_library,
                      .culprit = missing->name,
                      .summary = fmt::format("{} needs {}, which the loader cannot find.",
                                             needed_by, missing->name),
                      .remedy = missing_library_remedy(*missing),
                      .facts = {{"needed_by", needed_by},
                                {"chain", chain},
                                {"searched", missing->searched},
                                {"other_versions", missing->other_versions},
                                {"also_missing", also_missing}}};
  if (!also_missing.empty())
    diagnosis.summary += " Also missing: " + join(also_missing, ", ") + ".";
  return diagnosis;
}

Finding symbol_version(const Evidence& evidence) {
  const auto* missing =
      observed(evidence, evidence.links.versions, [](auto& words, const MissingVersion& each) {
        return contains(words, "version `" + each.wanted + "' not found") ||
               words.ends_with(", version " + each.wanted);
      });
  if (missing == nullptr) return std::nullopt;
  // Of GLIBCXX_3.4 to GLIBCXX_3.4.28 and the CXXABI series, the last GLIBCXX is what matters.
  const std::string series = missing->wanted.substr(0, missing->wanted.find_first_of("0123456789"));
  std::string newest;
  for (const std::string& version : missing->offered) {
    if (version.starts_with(series) && version.find_first_of("0123456789") == series.size()) {
      newest = version;
    }
  }
  const std::string offer = newest.empty() ? "does not offer it" : "offers only up to " + newest;
  Diagnosis diagnosis{
      .cause = Cause::symbol_version,
      .culprit = missing->used,
      .summary = fmt::format("{} needs symbol version {}, but {} {}.", missing->needed_by,
                             missing->wanted, missing->used, offer),
      .remedy =
          fmt::format("Use a {} that offers {}, or rebuild {} against this one.",
                      file_name(missing->used), missing->wanted, file_name(missing->needed_by))};
  if (!missing->hidden.empty()) {
    diagnosis = shadowed_library({missing->used, missing->hidden}, "lacks " + missing->wanted);
  }
  diagnosis.facts.merge(Values{{"wanted", missing->wanted},
                               {"offered", missing->offered},
                               {"used", missing->used},
                               {"needed_by", missing->needed_by}});
  return diagnosis;
}

Finding missing_symbol(const Evidence& evidence) {
  const auto* missing =
      observed(evidence, evidence.links.symbols, [](auto& words, const MissingSymbol& each) {
        const std::string named = file_name(each.needed_by) + ": undefined symbol: " + each.symbol;
        return words.ends_with(named) || contains(words, named + ",") ||
               contains(words, named + " ") || contains(words, named + ")");
      });
  if (missing == nullptr) return std::nullopt;
  const std::string name = demangle(missing->symbol);
  Diagnosis diagnosis{
      .cause = Cause::missing_symbol,
      .culprit = name,
      .summary = fmt::format("{} needs the symbol {}{}, which none of its libraries defines.",
                             missing->needed_by, name,
                             missing->version.empty() ? "" : "@" + missing->version),
      .remedy = missing_symbol_remedy(*missing)};
  if (!missing->hidden.empty()) {
    diagnosis = shadowed_library({missing->used, missing->hidden}, "lacks " + name);
  } else if (!missing->twin.empty()) {
    const std::string twin = demangle(missing->twin);
    diagnosis.summary += fmt::format(" {} has {} instead.", missing->twin_library, twin);
    diagnosis.facts = {{"twin", twin}, {"twin_library", missing->twin_library}};
  }
  diagnosis.facts.merge(Values{{"symbol", missing->symbol}, {"needed_by", missing->needed_by}});
  return diagnosis;
}

}  // namespace archreg::rules
