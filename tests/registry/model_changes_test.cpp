#include <gtest/gtest.h>

#include "registry/snapshot/snapshot.hpp"

namespace archreg {
namespace {

// "VERDICT STATUS CAUSE WEIGHTS", with "-" for what is absent. Version 0.2 stored no verdict.
Snapshot snapshot_with(const std::string& record) {
  if (record.empty()) return {};
  Strings words = split(record, " ");
  std::ranges::replace(words, std::string("-"), std::string());
  Snapshot::Verdict verdict{.status = words[1], .cause = words[2], .verdict = words[0]};
  if (!words[3].empty()) verdict.stages = {{"config", "passed"}, {"weights", words[3]}};
  return {.models = {{.name = "rose", .verdict = verdict, .results = {{"orchid", verdict}}}}};
}

std::string change_of(const char* before, const char* after, const Allowances& allowances = {}) {
  const Json changes = model_changes(snapshot_with(before), snapshot_with(after), allowances);
  if (changes.empty()) return "none";
  return changes[0]["change"].get<std::string>() + (changes[0]["is_loss"] == true ? " loss" : "");
}

constexpr const char* sound = "starts supported - passed";
constexpr const char* noisy = "serves_wrongly failed weights_mismatch warned";
constexpr const char* weightless = "refused failed missing_file skipped";
constexpr const char* unjudged = "not_judged undetermined not_judged not_judged";
constexpr const char* on_assumed_gpu = "not_judged undetermined no_device passed";
constexpr const char* misshapen = "refused failed weights_mismatch failed";

TEST(ModelChanges, FollowTheirTable) {
  const std::vector<std::array<const char*, 3>> rows{
      {sound, sound, "none"},
      {sound, noisy, "model_serves_noise loss"},
      {sound, weightless, "model_lacks_files loss"},
      {sound, unjudged, "model_not_judged loss"},
      {sound, on_assumed_gpu, "model_not_judged loss"},
      {sound, "not_judged undetermined timeout not_judged", "model_not_judged loss"},
      {sound, "not_judged undetermined missing_library -", "model_broken loss"},
      {sound, misshapen, "model_broken loss"},
      {sound, "refused unsupported too_large passed", "model_refused loss"},
      {sound, "", "model_not_checked loss"},
      {unjudged, weightless, "model_lacks_files loss"},
      {weightless, misshapen, "model_broken loss"},
      {misshapen, "", "model_not_checked"},
      {misshapen, weightless, "none"},
      {misshapen, sound, "model_mended"},
      {noisy, sound, "model_mended"},
  };
  for (const auto& [before, after, change] : rows)
    EXPECT_EQ(change_of(before, after), change) << before << " -> " << after;
}

TEST(ModelChanges, FindNoLossInTheStricterRulesAlone) {
  EXPECT_EQ(change_of("- supported - warned", noisy), "none");
  EXPECT_EQ(change_of("- supported - skipped", weightless), "none");
  EXPECT_EQ(change_of("- supported - not_judged", unjudged), "none");
  EXPECT_EQ(change_of("- supported - passed", on_assumed_gpu), "none");
  EXPECT_EQ(change_of("- supported - passed", "refused unsupported too_large passed"), "none");
  EXPECT_EQ(change_of("- supported - passed", noisy), "model_serves_noise loss");
  EXPECT_EQ(change_of("- supported - passed", unjudged), "model_not_judged loss");
  EXPECT_EQ(change_of("- supported - warned", misshapen), "model_broken loss");
}

TEST(ModelChanges, AreEachToldSoThatOneAllowanceHidesNoOther) {
  Snapshot after = snapshot_with("refused failed missing_file warned");
  after.models[0].results["orchid"].stages["config"] = "skipped";
  const Json changes = model_changes(snapshot_with(sound), after, {Allowance::serves_wrongly});
  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes[0]["is_loss"], true);
  EXPECT_EQ(changes[1]["is_loss"], false);
}

TEST(ModelChanges, CountAnAddedEngineThatRefuses) {
  Snapshot after = snapshot_with(sound);
  after.models[0].results["tulip"] = snapshot_with(misshapen).models[0].verdict;
  const Json changes = model_changes(snapshot_with(sound), after, {});
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0]["plugin"], "tulip");
  EXPECT_EQ(changes[0]["is_loss"], true);
}

TEST(ModelChanges, AreNoLossWhereTheyAreAllowed) {
  EXPECT_EQ(change_of(sound, unjudged, {Allowance::not_judged}), "model_not_judged");
  EXPECT_EQ(change_of(sound, "", {Allowance::not_judged}), "model_not_checked");
  EXPECT_EQ(change_of(sound, noisy, {Allowance::not_judged}), "model_serves_noise loss");
  EXPECT_EQ(change_of(sound, noisy, {Allowance::serves_wrongly}), "model_serves_noise");
}

}  // namespace
}  // namespace archreg
