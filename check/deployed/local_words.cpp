#include "check/deployed/local_words.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/deployed/obstacle.hpp"
#include "check/named_paths.hpp"
#include "deployment/mounts.hpp"
#include "support/files.hpp"
#include "support/secret_forms.hpp"

namespace archreg {
namespace {

bool has_extension(const std::string& text, std::string_view extensions) {
  const std::size_t dot = text.rfind('.');
  return dot != std::string::npos && has(split(extensions, " "), lower_case(text.substr(dot + 1)));
}

bool is_code_file(const std::string& text) { return has_extension(text, "py pyc so pkl pickle"); }

// Anything else may be a name on the hub, or a mere word.
bool must_be_path(const std::string& text) {
  if (contains_any(text, {"://", " ", "\n", "{", "\\", "|", "*"})) return false;
  return starts_with_any(text, {"/", "./", "../", "~/"}) || std::ranges::count(text, '/') > 1 ||
         has_extension(text, "jinja jinja2 j2 json yaml yml gguf txt safetensors ini gbnf tpl");
}

// Options come each month, so their words count too, and so do those of a JSON value's keys.
bool speaks_of_code(const std::string& name) {
  return contains(name, "auto_map") ||
         std::ranges::any_of(split(lower_case(name), "-_."), [](const auto& word) {
           return has({"cls", "class", "module", "plugin", "middleware", "factory"}, word);
         });
}

// As in package.module.Class, or module:function.
bool is_python_name(const std::string& text) {
  static const Pattern name(R"(\A[A-Za-z_]\w*([.:][A-Za-z_]\w*)+\z)");
  return text.size() < 512 && name.find(text);
}

bool is_option_word(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && !parse_number<double>(word);
}

}  // namespace

LocalWords::LocalWords(Survey& survey, const FoundLaunch& launch)
    : survey_(survey), launch_(launch), guide_(*launch.guide) {
  for (const auto& [name, text] : launch.site.variables) {
    if (text.size() >= shortest_secret && holds_secret(name, text)) secrets_[name] = text;
  }
}

std::string LocalWords::known(const std::string& text) const {
  std::string filled = survey_.unknowns.with_stand_ins(text);
  if (const Unknown* unknown = survey_.unknowns.first_in(filled)) throw Obstacle(*unknown);
  // The engine might print it, and the hub might be asked for it.
  for (const auto& [name, secret] : secrets_) {
    if (contains(filled, secret))
      throw Obstacle(*survey_.unknowns.first_in(survey_.secret("$" + name, launch_.place)));
  }
  return filled;
}

void LocalWords::refuse_code(const std::string& what, const std::string& remedy) const {
  throw Obstacle(
      launch_.place,
      fmt::format("{} would have the engine load code, which a file cannot ask of archreg", what),
      remedy.empty()
          ? "If you trust that code, check the launch itself: archreg check -- COMMAND..."
          : remedy);
}

// Python's parser takes any unique start of an option for the whole.
void LocalWords::refuse_code_option(const std::string& option) const {
  const std::string plain = replace_all(option.substr(0, option.find('.')), "_", "-");
  if (is_listed(guide_.not_code, option)) return;
  if (speaks_of_code(option) || std::ranges::any_of(guide_.code, [&](const std::string& each) {
        return plain.size() > 2 && each.starts_with(plain);
      }))
    refuse_code(option);
}

std::optional<std::string> LocalWords::local_path(const std::string& text,
                                                  const std::string& option, bool must_reach) {
  if (is_code_file(text)) refuse_code(text);
  const bool is_from_home = text.starts_with("~/");
  const std::string path =
      is_from_home ? launch_.site.variable("HOME").value_or("~") + text.substr(1) : text;
  const Reached found = reach(path, launch_.site, survey_.mounts);
  if (found.content) {
    given_files[text] = known(*found.content);
    return text;
  }
  // The engine may quote from a file of text.
  if (is_regular_file(found.here) && !has_extension(found.here, "gguf safetensors") &&
      !survey_.may_read(found.here)) {
    throw Obstacle(launch_.place, fmt::format("{} is outside the checkout", text),
                   fmt::format("To have it read, give --mount {}=FILE.", shell_word(text)));
  }
  if (found) {
    std::string here =
        contains(found.here, "://") ? found.here : path_from("", absolute_path(found.here));
    shown_paths[here] = text;
    return here;
  }
  if (!must_reach) return std::nullopt;
  const std::string point = survey_.unknowns.shown(found.mount_point);
  const bool is_model = option.empty() || has(guide_.engine->launch.model_options, option);
  throw Obstacle(
      launch_.place,
      fmt::format("archreg cannot reach {}: {}", text, survey_.unknowns.shown(found.why_not)),
      fmt::format("Say where it is here with --mount {}=PATH{}.", shell_word(point),
                  is_model && !text.ends_with(".gguf")
                      ? fmt::format(", or which model it is with --mount {}=hf://ORG/NAME",
                                    shell_word(text))
                      : ""));
}

std::string LocalWords::piece(const std::string& text, const std::string& option) {
  if (text.empty() || contains(text, "://")) return text;
  if (must_be_path(text) || option.empty() || is_meant_as_path(text, option)) {
    if (auto here = local_path(text, option, must_be_path(text))) return *here;
  }
  if (!guide_.engine->is_native && !is_among_labels_ && is_python_name(text) &&
      !text.starts_with(guide_.engine->package + "."))
    refuse_code(fmt::format("{} in {}", text, option.empty() ? "its arguments" : option));
  return text;
}

void LocalWords::change_json(Json& json, const std::string& option) {
  if (json.is_string()) json = piece(json.get<std::string>(), option);
  if (!json.is_structured()) return;
  for (const auto& [key, item] : json.items()) {
    if (json.is_object() && speaks_of_code(key)) refuse_code(fmt::format("{} in {}", key, option));
    if (item.is_string() && (key == "name" || key.ends_with("_name") ||
                             contains_any(key, {"host", "_ip", "addr", "topic"})))
      continue;
    change_json(item, json.is_object() ? option + "." + key : option);
  }
}

std::string LocalWords::value(const std::string& text, const std::string& option) {
  if (lower_case(option).ends_with("template") && contains_any(text, {"{{", "{%"})) return text;
  const bool is_structure = starts_with_any(trim(text), {"{", "["});
  if (const auto json = is_structure ? parse_json(text) : std::nullopt) {
    Json changed = *json;
    change_json(changed, option);
    return changed == *json ? text : json_text(changed);
  }
  // Python takes more than JSON, and an escape could hide any word from the search below.
  if (is_structure && contains(text, "\\") && !guide_.engine->is_native) {
    throw Obstacle(launch_.place, fmt::format("the value of {} is not JSON", option),
                   "Write it as JSON.");
  }
  if (must_be_path(text) && !contains(text, "=")) {
    if (auto here = local_path(text, option, !contains_any(text, {",", ":"}))) return *here;
  }
  if (is_python_name(text) || contains(text, "://")) return piece(text, option);
  // NAME=PATH, PATH:SCALE, a list, or a mapping that is no JSON.
  std::string changed;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("=,:\"'{}[] ", start), text.size());
    const std::string part = text.substr(start, end - start);
    if (contains(text, "{") && speaks_of_code(part))
      refuse_code(fmt::format("{} in {}", part, option));
    changed += (text[end] == '=' ? part : piece(part, option)) + text.substr(end, 1);
    start = end + 1;
  }
  return changed;
}

Strings LocalWords::arguments(const Strings& words) {
  Strings local;
  std::string option;
  bool has_value = false;
  for (const std::string& word : words) {
    std::string start;  // All before the value.
    if (is_option_word(word) && (has_value || !labels_a_secret(option) || is_option_name(word))) {
      option = known(word.substr(0, word.find('=')));
      start = word.substr(0, word.find('=') + 1);
      has_value = false;
      refuse_code_option(option);
      if (start.empty()) {
        (is_listed(guide_.set_aside, option) ? set_aside : local).push_back(option);
        continue;
      }
    }
    const std::string text = word.substr(start.size());
    const bool is_first = !std::exchange(has_value, true);
    is_among_labels_ = is_listed(guide_.labels, option);
    if (is_first && is_listed(guide_.set_aside, option)) {
      set_aside.push_back(survey_.unknowns.shown(word));
    } else if (labels_a_secret(option) && (is_first || takes_several_secrets(option))) {
      local.push_back(start + (text.empty() ? text : std::string(mask_text)));
    } else {
      local.push_back(start +
                      (is_first && is_among_labels_ ? known(text) : value(known(text), option)));
    }
  }
  is_among_labels_ = false;
  return local;
}

Variables LocalWords::variables() {
  const Site& site = launch_.site;
  Variables own;
  for (const std::string& name : site.cluster_names) {
    if (guide_.reads_variable(name)) own[name] = known(site.variable(name).value());
  }
  for (const auto& [name, text] : site.variables) {
    if (has({"LD_PRELOAD", "LD_AUDIT", "PYTHONPATH", "PYTHONHOME"}, name) ||
        is_listed(guide_.code, "$" + name)) {
      // What the caller has set, or has put in its place, is the caller's own choice.
      if (text.empty() || survey_.given.contains(name) || survey_.caller.find(name) == text)
        continue;
      refuse_code(
          "$" + name,
          fmt::format("To judge it with a value of your own, or with none, give --env {}=VALUE.",
                      name));
    }
    // The count of GPUs stands for CUDA_VISIBLE_DEVICES.
    if (!guide_.reads_variable(name) || name == "CUDA_VISIBLE_DEVICES") continue;
    const std::string shown = survey_.unknowns.shown(text);
    own.erase(name);
    if (holds_secret(name, shown)) {
      shown_variables.push_back(name + "=" + std::string(mask_text));
      continue;
    }
    shown_variables.push_back(name + "=" + shown);
    if (is_listed(guide_.set_aside, "$" + name)) continue;
    own[name] = is_listed(guide_.labels, "$" + name) ? known(text) : value(known(text), "$" + name);
  }
  return own;
}

}  // namespace archreg
