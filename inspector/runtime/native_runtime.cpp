// Plugins and engines that are shared libraries. They are loaded by archreg-worker.

#include "inspector/context.hpp"
#include "inspector/plugin.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

bool is_version_of(const std::string& library, const std::string& name) {
  return name == library || name.starts_with(library + ".");
}

// People name the library, its prefix or build folder, or a program that links it.
std::string locate_library(const Manifest& manifest, const std::string& path,
                           const Environment& environment) {
  if (is_folder(path)) {
    Strings folders{path};
    for (const std::string& below : manifest.library_folders) folders.push_back(path + "/" + below);
    for (const std::string& folder : folders) {
      for (const std::string& name : list_folder(folder).value_or(Strings{})) {
        if (is_version_of(manifest.library, name)) return folder + "/" + name;
      }
    }
  } else if (!contains(file_name(path), ".so")) {
    const LinkGraph graph(path, environment);
    for (const LinkGraph::Lookup& lookup : graph.lookups()) {
      if (lookup.found == nullptr || !is_version_of(manifest.library, lookup.name)) continue;
      const std::string& found = lookup.found->file.path;
      return real_path(parent_folder(found)) + "/" + file_name(found);
    }
  }
  return path;
}

WorkerPlan plan_native_worker(const Plugin& plugin, const InspectionContext& context) {
  const ElfFile file = read_elf_file(plugin.path);
  WorkerPlan plan{.program = context.installation.program("worker"),
                  .libraries = {plugin.path},
                  .defect = file.problem};
  if (!file.problem && file.is_program) {
    plan.defect = {file.path, Defect::not_shared, "is a program, not a shared library"};
  }
  if (!plugin.is_engine()) {
    std::ranges::copy_if(file.declared_architectures, std::back_inserter(plan.declared_names),
                         is_valid_name);
  } else if (const auto problem = read_elf_file(plugin.manifest->adapter).problem) {
    throw Error("the adapter " + problem->path + " " + problem->detail);
  } else {
    plan.libraries.push_back(plugin.manifest->adapter);
  }
  return plan;
}

Strings native_command(const Plugin& plugin, const Requests& requests, WorkerMode,
                       const InspectionContext& context) {
  Strings command{context.installation.program("worker"), plugin.path};
  if (plugin.is_engine()) command.insert(command.begin() + 1, plugin.manifest->adapter);
  if (const auto* request = requests.empty() ? nullptr : std::get_if<Rehearse>(requests.data())) {
    command.insert(command.end(),
                   {"--rehearse", request->key, request->skeleton, request->scratch});
    command.insert(command.end(), request->arguments.begin(), request->arguments.end());
  }
  return command;
}

}  // namespace

const Runtime& native_runtime() {
  static const Runtime runtime{.name = "native",
                               .adapter_extension = ".so",
                               .subject_noun = "shared library",
                               .can_probe_digests = true,
                               .most_experiment_seconds = 60,
                               .locate = locate_library,
                               .identity = [](const std::string& path) { return path; },
                               .plan = plan_native_worker,
                               .command = native_command};
  return runtime;
}

}  // namespace archreg
