#include "registry/snapshot/snapshot.hpp"

namespace archreg {
namespace {

using Verdict = Snapshot::Verdict;

bool starts(const Verdict& verdict) { return verdict.status == "supported"; }

bool has_stage_become(const Verdict& before, const Verdict& after, const std::string& state) {
  return std::ranges::any_of(after.stages, [&](const auto& stage) {
    const auto old = before.stages.find(stage.first);
    return stage.second == state && old != before.stages.end() && old->second != state &&
           old->second != "not_judged" && old->second != "skipped";
  });
}

struct Change {
  const char* kind = nullptr;  // Null if there is none.
  bool is_loss = false;
};

Change change_between(const Verdict& before, const Verdict& after) {
  if (!starts(before)) return {starts(after) ? "model_mended" : nullptr};
  if (after.status.empty()) return {"model_dropped", true};
  if (!starts(after))
    return {after.status == "unsupported" ? "model_refused" : "model_broken", true};
  if (has_stage_become(before, after, "warned")) return {"model_serves_noise", true};
  if (has_stage_become(before, after, "skipped")) return {"model_lacks_files", true};
  const bool is_less_known = has_stage_become(before, after, "not_judged") ||
                             (after.stages.empty() && !before.stages.empty());
  return {is_less_known ? "model_not_judged" : nullptr};
}

// A plugin whose id is gone may have been renamed, so the best of those with new ids stands in.
Verdict successor_of(const std::string& id, const Snapshot::Model& before,
                     const Snapshot::Model& after) {
  if (after.results.contains(id)) return after.results.at(id);
  // Files that are broken for every engine leave no results.
  Verdict best =
      after.results.empty() && after.verdict.status == "failed" ? after.verdict : Verdict{};
  for (const auto& [other, result] : after.results) {
    if (!before.results.contains(other) && !starts(best)) best = result;
  }
  return best;
}

}  // namespace

Json model_changes(const Snapshot& before, const Snapshot& after) {
  std::map<std::string, const Snapshot::Model*> later;
  for (const Snapshot::Model& model : after.models) later[model.name] = &model;
  Json changes = Json::array();
  for (const Snapshot::Model& old : before.models) {
    const auto add = [&](const Change& change, const std::string& id, const Verdict& now) {
      if (change.kind == nullptr) return;
      Json& entry = changes.emplace_back(Json{{"change", change.kind},
                                              {"is_loss", change.is_loss},
                                              {"plugin", id},
                                              {"architecture", old.architecture},
                                              {"model", old.name}});
      if (!now.cause.empty()) entry["cause"] = now.cause;
      if (change.is_loss && !now.summary.empty()) entry["summary"] = now.summary;
    };
    const auto found = later.find(old.name);
    if (found == later.end()) {
      add({"model_not_checked"}, "", {});
      continue;
    }
    const Snapshot::Model& now = *found->second;
    for (const auto& [id, result] : old.results) {
      const Verdict successor = successor_of(id, old, now);
      add(change_between(result, successor), id, successor);
    }
    if (old.results.empty() && starts(now.verdict) && !starts(old.verdict))
      add({"model_mended"}, "", now.verdict);
  }
  return changes;
}

}  // namespace archreg
