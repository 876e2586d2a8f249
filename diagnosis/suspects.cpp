#include "diagnosis/suspects.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "diagnosis/elf/library_search.hpp"

namespace archreg {
namespace {
using enum Suspect::Kind;

// No experiment may lift the crypto policy, and the loader's variables have their own.
bool may_be_changed(std::string_view name) {
  return !name.starts_with("LD_") && name != "PYTHONPATH" &&
         !contains_any(name, {"SSL", "FIPS", "CRYPT", "GNUTLS"});
}

bool names_variable(std::string_view output, const std::string& name) {
  const auto is_word = [&](std::size_t at) {
    return at < output.size() &&
           (std::isalnum(static_cast<unsigned char>(output[at])) != 0 || output[at] == '_');
  };
  for (auto at = output.find(name); at != std::string::npos; at = output.find(name, at + 1)) {
    if (!is_word(at - 1) && !is_word(at + name.size())) return true;
  }
  return false;
}

bool user_has_no_name(const Environment& environment) {
  if (!environment.get("USER").empty() || !environment.get("LOGNAME").empty()) return false;
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 16384> storage{};
  getpwuid_r(getuid(), &account, storage.data(), storage.size(), &found);
  return found == nullptr;
}

Suspects variable_suspects(const Environment& environment, std::string_view output) {
  Suspects suspects;
  const std::string threading = "MKL_THREADING_LAYER";
  const std::string layer = environment.get(threading);
  if (layer != "GNU" && (!layer.empty() || contains(output, threading))) {
    suspects.push_back({variable, threading, layer, "GNU"});
  }
  if (user_has_no_name(environment)) suspects.push_back({variable, "USER", "", "user"});
  for (const auto& [name, value] : environment) {
    if (name.size() > 2 && name != threading && may_be_changed(name) &&
        names_variable(output, name)) {
      suspects.push_back({variable, name, value});
    }
  }
  return suspects;
}

Strings python_path_entries(const Environment& environment) {
  const std::string path = environment.get("PYTHONPATH");
  Strings entries = path.empty() ? Strings{} : split(path, ":", EmptyPieces::keep);
  std::ranges::replace(entries, "", ".");
  return entries;
}

Suspects entry_suspects(Suspect::Kind kind, const std::string& name, const Strings& entries) {
  Suspects suspects;
  for (const std::string& entry : entries) {
    const Suspect suspect{kind, name, entry};
    if (std::ranges::find(suspects, suspect) == suspects.end()) suspects.push_back(suspect);
  }
  return suspects;
}

}  // namespace

Environment without(Environment environment, const Suspects& suspects) {
  for (const Suspect& suspect : suspects) {
    Strings entries;
    if (suspect.kind == preload) entries = preload_entries(environment);
    if (suspect.kind == library_path) entries = library_path_entries(environment);
    if (suspect.kind == python_path) entries = python_path_entries(environment);
    std::erase(entries, suspect.entry);
    // An empty entry means the working folder, which an empty variable does not.
    if (entries == Strings{""}) entries = {"."};
    if (suspect.replacement) entries = {*suspect.replacement};
    if (entries.empty()) {
      environment.unset(suspect.variable);
    } else {
      environment.set(suspect.variable, join(entries, ":"));
    }
  }
  return environment;
}

std::string describe_removal(const Suspects& suspects) {
  Strings changes;
  for (const Suspect& suspect : suspects) {
    if (suspect.replacement) {
      changes.push_back("with " + suspect.variable + "=" + *suspect.replacement);
    } else if (suspect.kind == variable) {
      changes.push_back("without " + suspect.variable);
    } else {
      changes.push_back("without " + (suspect.entry.empty() ? "the empty entry" : suspect.entry));
    }
  }
  return join(changes, ", ");
}

std::vector<Suspects> suspects_in(const Environment& environment, std::string_view output,
                                  bool reads_python_path) {
  std::vector<Suspects> groups{
      entry_suspects(preload, "LD_PRELOAD", preload_entries(environment)),
      entry_suspects(python_path, "PYTHONPATH",
                     reads_python_path ? python_path_entries(environment) : Strings{}),
      entry_suspects(library_path, "LD_LIBRARY_PATH", library_path_entries(environment)),
      variable_suspects(environment, output)};
  std::erase(groups, Suspects{});
  return groups;
}

bool is_debuggers_folder(const std::string& path) {
  return contains_any(lower_case(path), {"debugpy", "pydev", "ptvsd", "pycharm", "debugger"});
}

Strings debugger_hooks(const Environment& environment) {
  Strings hooks;
  for (const std::string& entry : split(environment.get("PYTHONPATH"), ":")) {
    if (is_debuggers_folder(entry)) hooks.push_back(entry);
  }
  for (const auto& [name, value] : environment) {
    if (contains_any(name, {"PYDEVD", "DEBUGPY", "PTVSD", "PYCHARM_DEBUG"})) hooks.push_back(name);
  }
  return hooks;
}

}  // namespace archreg
