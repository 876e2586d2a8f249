#include "run/hidden_package.hpp"

#include "support/files.hpp"

namespace archreg {
namespace {

std::string copy_in(const std::string& folder, const std::string& package) {
  for (const char* ending : {"/__init__.py", ".py"}) {
    std::string file = folder + "/" + package + ending;
    if (is_regular_file(file)) return file;
  }
  return {};
}

// Python looks first in the script's folder or, with -m or -c, in the working folder.
Strings folders_before_installed(const Ending& process, const Environment& environment) {
  Strings folders;
  for (std::size_t index = 1; index < process.command.size() && folders.empty(); ++index) {
    const std::string& word = process.command[index];
    if (word == "-I" || word == "-P") break;
    if (starts_with_any(word, {"-m", "-c"})) folders.push_back(process.working_folder);
    if (!word.starts_with('-')) {
      folders.push_back(parent_folder(absolute_path(word, process.working_folder)));
    }
  }
  for (const std::string& entry : split(environment.get("PYTHONPATH"), ":")) {
    folders.push_back(entry == "." ? process.working_folder
                                   : absolute_path(entry, process.working_folder));
  }
  return folders;
}

Strings installed_folders(const Evidence& evidence) {
  Strings folders;
  for (const std::string& python : {evidence.interpreter, evidence.ending.program}) {
    const std::string library = parent_folder(parent_folder(python)) + "/lib";
    for (const std::string& name : list_folder(library).value_or(Strings{})) {
      if (!name.starts_with("python3")) continue;
      const std::string standard = library + "/" + name;
      folders.push_back(standard);
      // A virtual environment does not see its base's packages.
      if (python != evidence.interpreter) continue;
      folders.insert(folders.end(), {standard + "/site-packages", standard + "/dist-packages"});
    }
  }
  return folders;
}

}  // namespace

std::string interpreter_of_process(const Ending& process, const Environment& environment) {
  if (process.command.empty() || !file_name(process.command[0]).starts_with("python")) return {};
  const auto program = environment.find_program(process.command[0]);
  return program ? absolute_path(*program, process.working_folder) : "";
}

void note_hidden_package(Evidence& evidence, const Environment& environment) {
  const std::string& package = evidence.exception().package;
  if (package.empty() || interpreter_of_process(evidence.ending, environment).empty()) return;
  Strings folders = folders_before_installed(evidence.ending, environment);
  const auto first = std::ranges::find_if(
      folders, [&](const std::string& folder) { return !copy_in(folder, package).empty(); });
  if (first == folders.end()) return;
  const std::string used = copy_in(*first, package);
  for (const std::string& folder : installed_folders(evidence)) {
    const std::string hidden = copy_in(folder, package);
    if (hidden.empty() || same_file(hidden, used)) continue;
    evidence.footprint.shadows.push_back({.name = package, .used = used, .hidden = hidden});
    return;
  }
}

}  // namespace archreg
