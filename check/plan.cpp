#include "check/plan.hpp"

#include <fmt/format.h>

#include <climits>
#include <filesystem>
#include <functional>

#include "model/skeleton_archive.hpp"
#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {

RehearsalPlan::RehearsalPlan(Skeleton model, RehearsalTerms terms, const NamedPaths& named,
                             const Hasher& hasher)
    : model_(std::make_shared<const Skeleton>(std::move(model))),
      model_digest_(hasher.digest(pack_skeleton(*model_))),
      terms_(std::move(terms)) {
  take_terms(named, hasher);
}

RehearsalPlan::RehearsalPlan(const RehearsalPlan& other, RehearsalTerms terms,
                             const NamedPaths& named, const Hasher& hasher)
    : model_(other.model_), model_digest_(other.model_digest_), terms_(std::move(terms)) {
  take_terms(named, hasher);
}

void RehearsalPlan::take_terms(const NamedPaths& named, const Hasher& hasher) {
  named_files_ = named.files;
  for (const auto& [text, path] : named.models) mentions_[text] = skeleton_at(path, terms_.code);
  // The roots count, because stored diagnoses name files by them.
  Strings facts{model_->root,
                model_digest_,
                terms_.code == ModelCode::trusted ? "trusted" : "untrusted",
                record_text(variable_fields(terms_.variables)),
                record_text(program_fields(terms_.program)),
                record_text(hardware_fields(terms_.setup().hardware))};
  // A CPU build sizes its cache by this host's memory.
  if (!terms_.setup().hardware.memory_budget && !terms_.setup().hardware.is_gpu_given)
    facts.push_back(std::to_string(usable_memory()));
  for (const auto& [text, skeleton] : mentions_) {
    facts.push_back(skeleton.root + hasher.digest(pack_skeleton(skeleton)));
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
  // The copy keeps the folder's name, from which engines sometimes draw conclusions.
  const auto write = [&](const Skeleton& skeleton) {
    const std::string name = file_name(skeleton.root);
    const std::string copy = fmt::format("{}/{}/{}", folder, request.real_paths.size(),
                                         has({"", ".", ".."}, name) ? "model" : name);
    write_skeleton(skeleton, copy);
    request.real_paths[copy] = skeleton.root;
    return skeleton.entry.empty() ? copy : copy + "/" + skeleton.entry;
  };
  request.skeleton = write(*model_);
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
  request.arguments =
      change_paths(terms_.arguments, [&](const std::string& text, const auto& option) {
        if (terms_.given_files.contains(text)) return copies[text];
        if (!mentions_.contains(text) || !is_meant_as_path(text, option)) return text;
        if (!copies.contains(text)) copies[text] = write(mentions_.at(text));
        return copies[text];
      });
  return request;
}

}  // namespace archreg
