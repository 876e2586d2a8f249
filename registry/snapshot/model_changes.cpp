#include <ranges>

#include "registry/snapshot/snapshot.hpp"

namespace archreg {
namespace {

using Verdict = Snapshot::Verdict;

bool lacks_files(const Verdict& verdict) {
  const auto states = std::views::values(verdict.stages);
  return verdict.cause == "missing_file" && std::ranges::count(states, "skipped") > 0 &&
         std::ranges::count(states, "failed") == 0;
}

// The engine raised no objection. Before 0.3, all of these were recorded as supported.
bool gets_through(const Verdict& verdict) {
  return verdict.status == "supported" || verdict.verdict == "serves_wrongly" ||
         lacks_files(verdict) ||
         (verdict.verdict == "not_judged" && has({"not_judged", "no_device"}, verdict.cause));
}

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
  std::optional<Allowance> excuse;
};

constexpr Change serves_noise{"model_serves_noise", true, Allowance::serves_wrongly};
constexpr Change files_gone{"model_lacks_files", true, Allowance::absent_files};
constexpr Change less_known{"model_not_judged", true, Allowance::not_judged};

Change change_between(const Verdict& before, const Verdict& after, const Snapshot::Launch& launch) {
  if (!gets_through(before)) return {gets_through(after) ? "model_mended" : nullptr};
  if (after.status.empty()) return {"model_dropped", true};
  // This was only a warning then, and a snapshot holds none.
  if (before.verdict.empty() && after.cause == "too_large" && launch.device.empty() &&
      launch.memory_budget == 0) {
    return {};
  }
  if (!gets_through(after)) {
    if (after.verdict == "not_judged" && !after.stages.empty()) return less_known;
    return {after.status == "unsupported" ? "model_refused" : "model_broken", true};
  }
  const auto has_become = [&](const char* verdict) {
    return after.verdict == verdict && has({"starts", "not_judged"}, before.verdict) &&
           before.verdict != verdict;
  };
  if (has_stage_become(before, after, "warned") || has_become("serves_wrongly"))
    return serves_noise;
  if (has_stage_become(before, after, "skipped") || has_become("refused")) return files_gone;
  if (has_stage_become(before, after, "not_judged") || has_become("not_judged") ||
      (after.stages.empty() && !before.stages.empty())) {
    return less_known;
  }
  const bool is_mended = after.verdict == "starts" && !has({"", "starts"}, before.verdict);
  return {is_mended ? "model_mended" : nullptr};
}

// A plugin whose id is gone may have been renamed, so the best of those with new ids stands in.
Verdict successor_of(const std::string& id, const Snapshot::Model& before,
                     const Snapshot::Model& after) {
  if (after.results.contains(id)) return after.results.at(id);
  // Files that are broken for every engine leave no results.
  Verdict best =
      after.results.empty() && after.verdict.status == "failed" ? after.verdict : Verdict{};
  for (const auto& [other, result] : after.results) {
    if (!before.results.contains(other) && !gets_through(best)) best = result;
  }
  return best;
}

}  // namespace

Json model_changes(const Snapshot& before, const Snapshot& after, const Allowances& allowances) {
  std::map<std::string, const Snapshot::Model*> later;
  for (const Snapshot::Model& model : after.models) later[model.name] = &model;
  Json changes = Json::array();
  for (const Snapshot::Model& old : before.models) {
    const auto add = [&](const Change& change, const std::string& id, const Verdict& now) {
      if (change.kind == nullptr) return;
      const bool is_allowed = change.excuse && allowances.contains(*change.excuse);
      Json& entry = changes.emplace_back(Json{{"change", change.kind},
                                              {"is_loss", change.is_loss && !is_allowed},
                                              {"plugin", id},
                                              {"architecture", old.architecture},
                                              {"model", old.name}});
      if (!now.cause.empty()) entry["cause"] = now.cause;
      if (change.is_loss && !now.summary.empty()) entry["summary"] = now.summary;
    };
    const auto found = later.find(old.name);
    if (found == later.end()) {
      const bool had_passed = std::ranges::any_of(std::views::values(old.results), gets_through);
      add({"model_not_checked", had_passed, Allowance::not_judged}, "", {});
      continue;
    }
    const Snapshot::Model& now = *found->second;
    for (const auto& [id, result] : old.results) {
      const Verdict successor = successor_of(id, old, now);
      add(change_between(result, successor, old.launch), id, successor);
    }
    if (old.results.empty() && gets_through(now.verdict) && !gets_through(old.verdict))
      add({"model_mended"}, "", now.verdict);
  }
  return changes;
}

}  // namespace archreg
