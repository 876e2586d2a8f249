#include "check/plan.hpp"

#include <fmt/format.h>

#include <climits>
#include <functional>

#include "model/hub_cache.hpp"
#include "model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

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

// A bare word is more often a choice, as in "--parser rose", than the folder ./rose.
bool is_meant_as_path(const std::string& text, const std::string& option) {
  return contains_any(text, {"/", "."}) ||
         std::ranges::any_of(std::array{"model", "path", "tokenizer", "modules"},
                             [&](const char* word) { return option.ends_with(word); });
}

// Applies `change` to whatever in the arguments could be a path: a whole value, or a piece of
// NAME=VALUE, of a list or of JSON. It is also given the option or key that the text belongs to.
Strings change_paths(
    const Strings& arguments,
    const std::function<std::string(const std::string& text, const std::string& option)>& change) {
  Strings changed;
  std::string option;
  for (const std::string& argument : arguments) {
    std::string& text = changed.emplace_back();
    for (std::size_t start = 0; start < argument.size();) {
      const std::size_t end = end_of_piece(argument, start);
      const std::string piece = argument.substr(start, end - start);
      const bool is_name = piece.starts_with('-') || argument.compare(end, 2, "\":") == 0;
      if (is_name) option = piece;
      text += is_name || piece.empty() ? piece : change(piece, option);
      text += argument.substr(end, 1);
      start = end + 1;
    }
  }
  return changed;
}

bool holds_model(const std::string& path) {
  if (!is_folder(path)) return is_regular_file(path) && lower_case(path).ends_with(".gguf");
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

}  // namespace

RehearsalPlan::RehearsalPlan(Skeleton model, RehearsalTerms terms, const Hasher& hasher,
                             const Environment& environment)
    : model_(std::move(model)), terms_(std::move(terms)) {
  const Strings places = change_paths(terms_.arguments, [&](const std::string& text, const auto&) {
    return look_at(text, environment);
  });
  // The roots count, because stored diagnoses name files by them.
  Strings facts{model_.root, hasher.digest(pack_skeleton(model_)),
                terms_.code == ModelCode::trusted ? "trusted" : "untrusted"};
  if (const auto& gpu = terms_.gpu) {
    facts.push_back(
        fmt::format("{} {} {} {}", gpu->name, gpu->major, gpu->minor, gpu->memory_bytes));
  }
  for (const Mention& each : mentions_) {
    facts.push_back(each.skeleton.root + hasher.digest(pack_skeleton(each.skeleton)));
  }
  key_ = hasher.digest(
      join({record_text(facts), record_text(terms_.arguments), record_text(places)}, "\n"));
}

std::string RehearsalPlan::look_at(const std::string& text, const Environment& environment) {
  const std::string path = exists(text) ? absolute_path(text) : cached_snapshot(text, environment);
  if (path.empty()) return "nothing";
  if (!holds_model(path)) {
    if (is_regular_file(path)) add_once(named_files_, path);
  } else if (std::ranges::count(mentions_, text, &Mention::text) == 0) {
    mentions_.push_back({text, skeleton_at(path, terms_.code)});
  }
  return is_folder(path) ? path + "/" : path;
}

Rehearse RehearsalPlan::write_to(const std::string& folder,
                                 const std::string& writable_folder) const {
  Rehearse request = terms_.setup();
  request.key = key_;
  request.scratch = writable_folder;
  request.named_files = named_files_;
  // The copy keeps the folder's name, from which engines sometimes draw conclusions.
  const auto write = [&](const Skeleton& skeleton) {
    const std::string name = file_name(skeleton.root);
    const std::string copy = fmt::format("{}/{}/{}", folder, request.real_paths.size(),
                                         has({"", ".", ".."}, name) ? "model" : name);
    write_skeleton(skeleton, copy);
    request.real_paths[copy] = skeleton.root;
    return skeleton.entry.empty() ? copy : copy + "/" + skeleton.entry;
  };
  request.skeleton = write(model_);
  std::map<std::string, std::string> copies;
  for (const Mention& each : mentions_) copies[each.text] = write(each.skeleton);
  request.arguments =
      change_paths(terms_.arguments, [&](const std::string& text, const auto& option) {
        return copies.contains(text) && is_meant_as_path(text, option) ? copies.at(text) : text;
      });
  return request;
}

}  // namespace archreg
