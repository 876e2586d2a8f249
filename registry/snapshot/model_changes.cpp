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
  const char* kind;
  bool is_loss = false;
  std::optional<Allowance> excuse;
};

constexpr Change serves_noise{"model_serves_noise", true, Allowance::serves_wrongly};
constexpr Change files_gone{"model_lacks_files", true, Allowance::absent_files};
constexpr Change less_known{"model_not_judged", true, Allowance::not_judged};

bool starts(const Verdict& verdict) { return verdict.status == "supported"; }

// Each loss is told, since each is allowed by a name of its own.
std::vector<Change> changes_between(const Verdict& before, const Verdict& after,
                                    const Snapshot::Launch& launch) {
  if (starts(after) && !starts(before)) return {{"model_mended"}};
  if (!gets_through(before)) return {};
  if (after.status.empty()) return {{"model_dropped", true}};
  // This was only a warning then, and a snapshot holds none.
  const bool is_newly_strict = before.verdict.empty() && after.cause == "too_large" &&
                               launch.device.empty() && launch.memory_budget == 0;
  if (!gets_through(after) && !is_newly_strict) {
    if (after.verdict == "not_judged" && !after.stages.empty() && after.cause != "remote_code")
      return {less_known};
    return {{after.status == "unsupported" ? "model_refused" : "model_broken", true}};
  }
  const auto has_become = [&](const char* verdict, const char* state) {
    return has_stage_become(before, after, state) ||
           (after.verdict == verdict && before.verdict != verdict &&
            has({"starts", "not_judged"}, before.verdict));
  };
  std::vector<Change> changes;
  if (has_become("refused", "skipped")) changes.push_back(files_gone);
  if (has_become("serves_wrongly", "warned")) changes.push_back(serves_noise);
  if (has_become("not_judged", "not_judged") || (after.stages.empty() && !before.stages.empty()))
    changes.push_back(less_known);
  return changes;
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
      for (const Change& change : changes_between(result, successor, old.launch))
        add(change, id, successor);
    }
    // The worst engine decides a check, so one that is added can take a model away.
    const bool has_same_engines = std::ranges::all_of(
        old.results, [&](const auto& entry) { return now.results.contains(entry.first); });
    for (const auto& [id, result] : now.results) {
      if (!has_same_engines || old.results.contains(id) || old.verdict.verdict != "starts")
        continue;
      for (const Change& change : changes_between(old.verdict, result, old.launch))
        add(change, id, result);
    }
    if (old.results.empty() && starts(now.verdict) && !starts(old.verdict))
      add({"model_mended"}, "", now.verdict);
  }
  return changes;
}

}  // namespace archreg
