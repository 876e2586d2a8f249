#include "registry/rehearsal/plan.hpp"

#include <fmt/format.h>

#include <functional>

#include "registry/model/hub_cache.hpp"
#include "registry/model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// Gives `argument` with `change` applied to whatever in it could be a path: the whole of it, or
// else the pieces of NAME=VALUE, of a list and of JSON.
std::string change_paths(const std::string& argument,
                         const std::function<std::string(const std::string&)>& change) {
  if (exists(argument)) return change(argument);
  std::string changed;
  for (std::size_t start = 0; start < argument.size();) {
    const std::size_t end = std::min(argument.find_first_of("=,\"':", start), argument.size());
    const std::string piece = argument.substr(start, end - start);
    changed += piece.empty() || piece.starts_with('-') ? piece : change(piece);
    changed += argument.substr(end, 1);
    start = end + 1;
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
  for (const std::string& argument : terms_.arguments) {
    change_paths(argument, [&](const std::string& text) {
      look_at(text, environment);
      return text;
    });
  }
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
      join({record_text(facts), record_text(terms_.arguments), record_text(named_files_)}, "\n"));
}

void RehearsalPlan::look_at(const std::string& text, const Environment& environment) {
  if (std::ranges::count(mentions_, text, &Mention::text) > 0) return;
  const std::string path = exists(text) ? absolute_path(text) : cached_snapshot(text, environment);
  if (!path.empty() && holds_model(path)) {
    mentions_.push_back({text, skeleton_at(path, terms_.code)});
  } else if (is_regular_file(text) ||
             (!exists(text) && text.find_first_of("/.") != std::string::npos)) {
    add_once(named_files_, absolute_path(text));  // Such as a template, which may yet appear.
  }
}

Rehearse RehearsalPlan::write_to(const std::string& folder,
                                 const std::string& writable_folder) const {
  Rehearse request{.key = key_,
                   .scratch = writable_folder,
                   .trusts_remote_code = terms_.code == ModelCode::trusted,
                   .gpu = terms_.gpu.value_or(usual_gpu()),
                   .is_gpu_given = terms_.gpu.has_value(),
                   .named_files = named_files_};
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
  for (const std::string& argument : terms_.arguments) {
    request.arguments.push_back(change_paths(argument, [&](const std::string& text) {
      return copies.contains(text) ? copies.at(text) : text;
    }));
  }
  return request;
}

}  // namespace archreg
