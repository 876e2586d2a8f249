#include "check/named_paths.hpp"

#include <fnmatch.h>

#include <climits>
#include <set>

#include "model/hub_cache.hpp"
#include "model/values/weight_files.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_settings_file = 64 << 10;
constexpr const char* path_separators = "=,\"':";

// A path may itself hold separators, so the longest text that names something wins.
std::size_t end_of_piece(const std::string& argument, std::size_t start) {
  const auto next = [&](std::size_t from) {
    return std::min(argument.find_first_of(path_separators, from), argument.size());
  };
  std::size_t best = next(start);
  for (std::size_t end = best; end < argument.size() && end - start < PATH_MAX;) {
    end = next(end + 1);
    if (exists(argument.substr(start, end - start))) best = end;
  }
  return best;
}

bool holds_model(const std::string& path) {
  if (!is_folder(path))
    return is_regular_file(path) && (lower_case(path).ends_with(".gguf") || is_gguf_file(path));
  return std::ranges::any_of(std::array{"config.json", "adapter_config.json", "params.json",
                                        "tokenizer_config.json", "tokenizer.json"},
                             [&](const char* name) { return exists(path + "/" + name); });
}

// This is empty unless `name` is "org/model", and the hub cache has it.
std::string cached_snapshot(const std::string& name, const Environment& environment) {
  try {
    return contains(name, "/") ? find_in_hub_cache(name, environment) : "";
  } catch (const UsageError&) {
    return "";
  }
}

// Gives the path that `text` leads to, or nothing.
std::string add_path(const std::string& text, const Environment& environment, NamedPaths& named) {
  const std::string path = exists(text) ? absolute_path(text) : cached_snapshot(text, environment);
  if (path.empty()) return "";
  if (holds_model(path)) {
    named.models[text] = path;
  } else if (is_regular_file(path)) {
    add_once(named.files, path);
  }
  return is_folder(path) ? path + "/" : path;
}

Strings values_of_variables(const std::vector<Plugin>& plugins, const Environment& environment) {
  Strings values;
  for (const Plugin& plugin : plugins) {
    for (const std::string& pattern : plugin.is_engine() ? plugin.manifest->variables : Strings{}) {
      for (const auto& [name, value] : environment) {
        if (fnmatch(pattern.c_str(), name.c_str(), 0) == 0) add_once(values, value);
      }
    }
  }
  return values;
}

// Whatever its syntax, a value in it is a word, or the rest of a line.
void add_paths_in_file(const std::string& path, const Environment& environment, NamedPaths& named) {
  const std::string content = read_file(path, largest_settings_file).value_or("");
  if (content.find('\0') != std::string::npos) return;
  std::set<std::string> texts;
  change_paths(split(content, "\r\n"), [&](const std::string& piece, const std::string&) {
    texts.emplace(trim(piece.substr(0, piece.find(" #"))));
    return piece;
  });
  for (std::string& word : split(content, " \t\r\n[]{}=,\"'")) texts.insert(std::move(word));
  for (const std::string& text : texts) {
    if (text.find_first_not_of("./") == std::string::npos) continue;
    if (std::string place = add_path(text, environment, named); !place.empty())
      named.places.push_back(std::move(place));
  }
}

}  // namespace

Strings change_paths(const Strings& arguments, const PathChange& change) {
  Strings changed;
  std::string option;
  for (const std::string& argument : arguments) {
    std::string& text = changed.emplace_back();
    for (std::size_t start = 0; start < argument.size();) {
      const std::size_t end = end_of_piece(argument, start);
      const std::string piece = argument.substr(start, end - start);
      const bool is_name = piece.starts_with('-') || argument.compare(end, 2, "\":") == 0;
      if (is_name) option = piece;
      const bool is_label = argument.compare(end, 1, "=") == 0;  // The first "sql" of sql=./sql.
      text += is_name || is_label || piece.empty() ? piece : change(piece, option);
      text += argument.substr(end, 1);
      start = end + 1;
    }
  }
  return changed;
}

bool is_meant_as_path(const std::string& text, const std::string& option) {
  return contains_any(text, {"/", "."}) ||
         std::ranges::any_of(std::array{"model", "path", "tokenizer", "modules"},
                             [&](const char* word) { return option.ends_with(word); });
}

NamedPaths paths_named_by(const Strings& arguments, const std::vector<Plugin>& plugins,
                          const Environment& environment) {
  return paths_named_by(arguments, plugins, environment, environment);
}

NamedPaths paths_named_by(const Strings& arguments, const std::vector<Plugin>& plugins,
                          const Environment& environment, const Environment& variables) {
  NamedPaths named;
  Strings texts = values_of_variables(plugins, variables);
  texts.insert(texts.end(), arguments.begin(), arguments.end());
  named.places = change_paths(texts, [&](const std::string& text, const std::string&) {
    return add_path(text, environment, named);
  });
  for (const std::string& file : Strings(named.files)) add_paths_in_file(file, environment, named);
  return named;
}

}  // namespace archreg
