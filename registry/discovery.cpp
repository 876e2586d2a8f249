#include "registry/discovery.hpp"

#include <fmt/format.h>

#include <set>

#include "inspector/elf/link_graph.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// The libllama that one of llama.cpp's programs would load.
std::optional<std::string> libllama_of(const std::string& program, const Environment& environment) {
  const LinkGraph graph(program, environment);
  for (const LinkGraph::Lookup& lookup : graph.lookups()) {
    if (lookup.found != nullptr && lookup.name.starts_with("libllama.so")) {
      const std::string& path = lookup.found->file.path;
      return real_path(parent_folder(path)) + "/" + file_name(path);
    }
  }
  return std::nullopt;
}

// People name the library, its prefix or build folder, or one of the programs.
std::string find_libllama(const std::string& path, const Environment& environment) {
  if (is_folder(path)) {
    for (const char* folder : {"", "/lib", "/lib64", "/bin", "/build/bin"}) {
      for (const char* name : {"/libllama.so", "/libllama.so.0"}) {
        if (exists(path + folder + name)) return path + folder + name;
      }
    }
  }
  if (file_name(path).starts_with("llama")) return libllama_of(path, environment).value_or(path);
  return path;
}

// People name the interpreter, its environment's folder, or one of the engine's scripts.
std::string find_interpreter(const std::string& path, const Environment& environment) {
  const bool is_script =
      starts_with_any(file_name(path), {"vllm", "transformers"}) && !is_folder(path);
  if (is_script) {
    const Strings words = split(read_file(path, 1 << 16).value_or(""), " \t\r\n");
    if (!words.empty() && words[0].starts_with("#!/") &&
        file_name(words[0]).starts_with("python")) {
      return words[0].substr(2);
    }
  }
  if (!is_script && !is_folder(path)) return path;
  const std::string folder = is_script ? parent_folder(real_path(path)) : path;
  for (const char* name : {"/bin/python", "/bin/python3", "/python", "/python3"}) {
    if (exists(folder + name)) return folder + name;
  }
  return is_script ? environment.find_program("python3").value_or(path) : path;
}

Plugin engine(const NamedSource& source, const Installation& installation,
              const Environment& environment) {
  const bool is_native = source.kind == "llama.cpp";
  return {.id = source.id.empty() ? source.kind : source.id,
          .kind = source.kind,
          .path = (is_native ? find_libllama : find_interpreter)(source.path, environment),
          .adapter = installation.private_file(
              is_native ? "adapters/libllama_cpp.so" : "adapters/" + source.kind + "_adapter.py")};
}

std::vector<NamedSource> engines_on_path(const Environment& environment) {
  std::vector<NamedSource> found;
  const auto look_for = [&](const char* kind, const Strings& programs) {
    for (const std::string& name : programs) {
      if (const auto program = environment.find_program(name))
        return found.push_back({kind, absolute_path(*program)});
    }
  };
  look_for("vllm", {"vllm"});
  look_for("transformers", {"transformers", "transformers-cli"});
  // vLLM installs transformers, and nobody who asks about vLLM means that.
  if (found.size() == 2 && parent_folder(find_interpreter(found[0].path, environment)) ==
                               parent_folder(find_interpreter(found[1].path, environment))) {
    found.pop_back();
  }
  look_for("llama.cpp", {"llama-server", "llama-cli"});
  return found;
}

void add_folder(const std::string& folder, std::vector<Plugin>& plugins) {
  const auto names = list_folder(folder);
  if (!names) {
    if (errno == EMFILE || errno == ENFILE) throw_system_error("cannot read " + folder);
    plugins.push_back({file_name(folder), std::string(unreadable_folder_kind), folder});
    return;
  }
  for (const std::string& name : *names) {
    // Hidden files are editors' and copiers' drafts.
    if (name.ends_with(".so") && !name.starts_with('.')) {
      plugins.push_back(native_plugin(join({folder, name}, "/")));
    }
  }
}

// The first keeps its id, and later ones get "-2", "-3" and so on.
std::vector<Plugin> with_unique_ids(std::vector<Plugin> plugins) {
  std::vector<Plugin> unique;
  std::set<std::string> ids;
  std::set<std::pair<std::string, std::string>> sources;
  for (Plugin& plugin : plugins) {
    if (!sources.emplace(plugin.kind, plugin.path).second) continue;
    const std::string wanted = plugin.id;
    for (int number = 2; !ids.insert(plugin.id).second; ++number) {
      plugin.id = fmt::format("{}-{}", wanted, number);
    }
    unique.push_back(std::move(plugin));
  }
  return unique;
}

}  // namespace

Plugin native_plugin(const std::string& path) {
  const std::string name = file_name(path);
  const std::size_t end = name.ends_with(".so") ? name.size() - 3 : name.find(".so.");
  return {.id = end == 0 ? name : name.substr(0, end), .kind = "native", .path = path};
}

std::vector<Plugin> discover(const Settings& settings, const Installation& installation,
                             const Environment& environment) {
  std::vector<Plugin> plugins;
  const bool uses_defaults = !settings.names_any_plugin();
  for (const NamedSource& source :
       uses_defaults ? engines_on_path(environment) : settings.engines) {
    plugins.push_back(engine(source, installation, environment));
  }
  for (const NamedSource& source : settings.plugin_files) {
    Plugin& plugin = plugins.emplace_back(native_plugin(source.path));
    if (!source.id.empty()) plugin.id = source.id;
  }
  for (const std::string& folder : settings.plugin_dirs) add_folder(folder, plugins);
  const std::string installed = installation.private_file("plugins");
  if (uses_defaults && exists(installed)) add_folder(installed, plugins);
  return with_unique_ids(std::move(plugins));
}

void check_named_paths(const Settings& settings) {
  const auto refuse = [&](const std::string& key, const std::string& path, const char* problem) {
    throw UsageError(fmt::format("{}: {} {}", settings.origins.at(key), path, problem));
  };
  // A path that cannot be looked at is not known to be absent; its inspection says what is wrong.
  const auto is_absent = [](const std::string& path) { return !exists(path) && errno != EACCES; };
  for (const std::string& folder : settings.plugin_dirs) {
    if (is_absent(folder)) refuse("plugin_dirs", folder, "does not exist");
    if (is_regular_file(folder)) {
      refuse("plugin_dirs", folder, "is not a folder; name one file with --plugin-file");
    }
  }
  for (const NamedSource& source : settings.plugin_files) {
    if (is_absent(source.path)) refuse("plugin_files", source.path, "does not exist");
  }
  for (const NamedSource& source : settings.engines) {
    if (is_absent(source.path)) refuse("engines", source.path, "does not exist");
  }
}

}  // namespace archreg
