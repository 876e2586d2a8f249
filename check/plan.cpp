#include "check/plan.hpp"

#include <fmt/format.h>

#include <climits>
#include <filesystem>
#include <functional>

#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {

RehearsalPlan::RehearsalPlan(const RehearsalPlan& other, RehearsalTerms terms,
                             const NamedPaths& named, SkeletonShelf& shelf)
    : RehearsalPlan(other.model_, other.companions_, std::move(terms), named, shelf) {}

RehearsalPlan::RehearsalPlan(SharedSkeleton model, Companions companions, RehearsalTerms terms,
                             const NamedPaths& named, SkeletonShelf& shelf)
    : model_(std::move(model)),
      companions_(std::move(companions)),
      terms_(std::move(terms)),
      named_files_(named.files) {
  const Hasher& hasher = shelf.hasher();
  for (const auto& [text, path] : named.models) mentions_[text] = shelf.at(path, terms_.code);
  // The roots count, because stored diagnoses name files by them.
  Strings facts{model_->root,
                shelf.digest_of(model_),
                terms_.code == ModelCode::trusted ? "trusted" : "untrusted",
                record_text(variable_fields(terms_.variables)),
                record_text(program_fields(terms_.program)),
                record_text(hardware_fields(terms_.setup().hardware))};
  // A CPU build sizes its cache by this host's memory.
  if (!terms_.setup().hardware.memory_budget && !terms_.setup().hardware.is_gpu_given)
    facts.push_back(std::to_string(usable_memory()));
  for (const auto& [text, skeleton] : mentions_) {
    facts.push_back(skeleton->root + shelf.digest_of(skeleton));
  }
  for (const Companion& each : companions_) {
    facts.push_back(record_text({each.syntax.options.at(0), each.name, each.skeleton->root,
                                 shelf.digest_of(each.skeleton)}));
  }
  for (const auto& [path, content] : terms_.given_files)
    facts.push_back(path + hasher.digest(content));
  key_ = hasher.digest(
      join({record_text(facts), record_text(terms_.arguments), record_text(named.places)}, "\n"));
}

Rehearse RehearsalPlan::write_to(const std::string& folder,
                                 const std::string& writable_folder) const {
  Rehearse request = terms_.setup();
  request.key = key_;
  request.program = terms_.program;
  request.scratch = writable_folder;
  request.named_files = named_files_;
  std::map<SharedSkeleton, std::string> written;
  // The copy keeps the folder's name, from which engines sometimes draw conclusions. One that the
  // launch gives by a repository's name has that, and is called so again in a fix.
  const auto write = [&](const SharedSkeleton& skeleton, const std::string& repository = "") {
    if (written.contains(skeleton)) return written[skeleton];
    const bool is_named = !repository.empty() && skeleton->entry.empty();
    const std::string name = file_name(is_named ? repository : skeleton->root);
    const std::string copy = fmt::format("{}/{}/{}", folder, request.real_paths.size(),
                                         has({"", ".", ".."}, name) ? "model" : name);
    write_skeleton(*skeleton, copy);
    request.real_paths[copy] = is_named ? repository : skeleton->root;
    if (is_named) request.real_paths[copy + "/"] = skeleton->root + "/";
    return written[skeleton] = skeleton->entry.empty() ? copy : copy + "/" + skeleton->entry;
  };
  request.skeleton = write(model_);
  Strings arguments = terms_.arguments;
  for (const Companion& each : companions_) {
    arguments = with_companion(std::move(arguments), each, write(each.skeleton, each.name));
    for (const std::string& option : each.syntax.options) {
      if (option.starts_with('$')) request.variables[option.substr(1)] = std::nullopt;
    }
  }
  std::map<std::string, std::string> copies;
  for (const auto& [path, content] : terms_.given_files) {
    const std::string place = fmt::format("{}/{}", folder, request.real_paths.size());
    std::error_code ignored;  // The write reports it.
    std::filesystem::create_directories(place, ignored);
    replace_file(copies[path] = place + "/" + file_name(path), content);
    request.real_paths[copies[path]] = path;
  }
  for (auto& [name, value] : request.variables) {
    if (value && copies.contains(*value)) value = copies[*value];
  }
  request.arguments = change_paths(arguments, [&](const std::string& text, const auto& option) {
    if (terms_.given_files.contains(text)) return copies[text];
    if (!mentions_.contains(text) || !is_meant_as_path(text, option)) return text;
    return write(mentions_.at(text));
  });
  return request;
}

}  // namespace archreg
