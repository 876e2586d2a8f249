#include "check/verdict.hpp"

#include <gtest/gtest.h>

#include <random>

#include "check/control.hpp"

namespace archreg {
namespace {

using Kind = Verdict::Kind;

// One letter for each stage: passed, warned, skipped, not judged, failed, or left out by the
// launch.
Stages stages_of(std::string_view letters) {
  Stages stages;
  for (std::size_t index = 0; index < stages.size(); ++index) {
    if (index >= letters.size()) {
      stages[index].is_absent = true;
      continue;
    }
    const bool is_waived = letters[index] == '-';
    const std::size_t state = std::string_view("pwsnf").find(is_waived ? 's' : letters[index]);
    stages[index] = {.state = static_cast<StageState>(state), .is_waived = is_waived};
  }
  return stages;
}

Diagnosis finding(Cause cause, bool is_warning = false) {
  return {.cause = cause, .summary = std::string(name_of(cause)), .is_warning = is_warning};
}

Objection objection(Cause cause) { return {row_of(cause).status, finding(cause)}; }

std::string told(const Verdict& verdict) {
  Strings words{std::string(verdict.is_about_name ? "name" : name_of(verdict.kind)),
                std::string(name_of(verdict.status))};
  if (const auto& diagnosis = verdict.diagnosis)
    words.push_back(std::string(name_of(diagnosis->cause)) + (diagnosis->is_warning ? "?" : "!"));
  std::ranges::copy(names_of(verdict.allowed), std::back_inserter(words));
  return join(words, " ");
}

const Allowances every_allowance{Allowance::absent_files, Allowance::not_judged,
                                 Allowance::serves_wrongly, Allowance::no_chat};

TEST(Verdict, NoChatExcusesOnlyWhatAChatMeets) {
  const auto with_fault = [](const std::string& request, const Allowances& allowances) {
    Diagnosis fault = finding(Cause::tokenizer_mismatch, true);
    fault.facts["request"] = request;
    return told(verdict_on({.stages = stages_of("pppppw"), .warnings = {fault}}, allowances));
  };
  EXPECT_EQ(with_fault("plain", {}), "serves_wrongly failed tokenizer_mismatch!");
  EXPECT_EQ(with_fault("plain", {Allowance::no_chat}),
            "starts supported tokenizer_mismatch? no-chat");
  EXPECT_EQ(with_fault("plain", {Allowance::serves_wrongly}),
            "starts supported tokenizer_mismatch? serves-wrongly");
  EXPECT_EQ(with_fault("completion", {Allowance::no_chat}),
            "serves_wrongly failed tokenizer_mismatch!");
}

TEST(Verdict, FollowsItsTable) {
  const Diagnosis noise = finding(Cause::weights_mismatch, true);
  const Diagnosis assumed = finding(Cause::no_device, true);
  const Allowances files{Allowance::absent_files};
  const Allowances files_and_stages{Allowance::absent_files, Allowance::not_judged};
  struct Row {
    Findings findings;
    const char* strictly;
    const char* leniently;  // Null if no allowance changes it.
  };
  const std::vector<Row> rows{
      {{.stages = stages_of("pppp")}, "starts supported"},
      {{.stages = stages_of("p-p-")}, "starts supported"},
      {{.stages = stages_of("pppp"), .warnings = {finding(Cause::preload, true)}},
       "starts supported preload?"},
      {{.stages = stages_of("pppw"), .warnings = {noise}},
       "serves_wrongly failed weights_mismatch!",
       "starts supported weights_mismatch? serves-wrongly"},
      {{.stages = stages_of("psps")},
       "refused failed missing_file!",
       "starts supported missing_file? absent-files"},
      {{.stages = stages_of("pppn")},
       "not_judged undetermined not_judged!",
       "starts supported not_judged? not-judged"},
      {{.stages = stages_of("pppp"), .warnings = {assumed}},
       "not_judged undetermined no_device!",
       "starts supported no_device? not-judged"},
      {{.stages = stages_of("pnnn"), .own_limit = finding(Cause::timeout)},
       "not_judged undetermined timeout!",
       "starts supported timeout? not-judged"},
      {{.stages = stages_of("pnpw"), .warnings = {noise}},
       "serves_wrongly failed weights_mismatch!",
       "starts supported weights_mismatch? not-judged serves-wrongly"},
      {{.stages = stages_of("fsss"), .objections = {objection(Cause::unsupported_feature)}},
       "refused unsupported unsupported_feature!"},
      {{.stages = stages_of("pppf")}, "refused failed unknown!"},
      {{.objections = {objection(Cause::remote_code)}}, "not_judged undetermined remote_code!"},
      {{.stages = stages_of("ppps"), .objections = {objection(Cause::too_large)}},
       "refused unsupported too_large!",
       "refused unsupported too_large! absent-files"},
      {{.objections = {{Status::unsupported}}}, "refused unsupported"},
      {{.is_about_name = true}, "name supported"},
      {{.unasked = files, .stages = stages_of("psps")},
       "name supported",
       "starts supported missing_file? absent-files"},
      {{.unasked = files, .stages = stages_of("nsps")},
       "not_judged undetermined not_judged!",
       "starts supported missing_file? absent-files not-judged"},
      {{.unasked = files_and_stages,
        .stages = stages_of("nnnn"),
        .own_limit = finding(Cause::killed)},
       "not_judged undetermined killed!",
       "starts supported killed? not-judged"},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(told(verdict_on(row.findings, {})), row.strictly);
    EXPECT_EQ(told(verdict_on(row.findings, every_allowance)),
              row.leniently != nullptr ? row.leniently : row.strictly);
  }
}

class VerdictProperty : public testing::Test {
 protected:
  bool chance(unsigned in) { return random_() % in == 0; }

  Findings any_findings() {
    std::string letters;
    while (letters.size() < all_stages.size()) letters += "pppppppp-wsnf"[random_() % 13];
    Findings findings{.stages = stages_of(letters)};
    for (const Cause cause : {Cause::crash, Cause::too_large, Cause::remote_code}) {
      if (chance(10)) findings.objections.push_back(objection(cause));
    }
    for (const Cause cause : {Cause::weights_mismatch, Cause::no_device, Cause::preload}) {
      if (chance(6)) findings.warnings.push_back(finding(cause, true));
    }
    if (chance(8)) findings.own_limit = finding(Cause::timeout);
    return findings;
  }

  Allowances any_allowances() {
    Allowances some = every_allowance;
    std::erase_if(some, [&](Allowance) { return !chance(3); });
    return some;
  }

  static constexpr int rounds = 4000;

 private:
  std::mt19937 random_{19};
};

TEST_F(VerdictProperty, AFailedOrUnjudgedStageNeverMakesItBetter) {
  for (int round = 0; round < rounds; ++round) {
    const Findings findings = any_findings();
    const Allowances allowances = any_allowances();
    const Kind before = verdict_on(findings, allowances).kind;
    for (std::size_t index = 0; index < all_stages.size(); ++index) {
      if (findings.stages->at(index).state != StageState::passed) continue;
      for (const StageState state : {StageState::not_judged, StageState::failed}) {
        Findings worse = findings;
        worse.stages->at(index).state = state;
        ASSERT_GE(verdict_on(worse, allowances).kind, before) << "round " << round;
      }
    }
  }
}

TEST_F(VerdictProperty, WithoutAllowancesItStartsOnlyIfAllWasJudgedAndSound) {
  for (int round = 0; round < rounds; ++round) {
    const Findings findings = any_findings();
    const bool is_sound =
        findings.objections.empty() && !findings.own_limit &&
        std::ranges::all_of(*findings.stages,
                            [](const StageOutcome& stage) {
                              return stage.state == StageState::passed || stage.is_waived;
                            }) &&
        std::ranges::all_of(findings.warnings, [](const Diagnosis& warning) {
          return warning.cause == Cause::preload;
        });
    const Verdict verdict = verdict_on(findings, {});
    ASSERT_EQ(verdict.kind == Kind::starts, is_sound) << "round " << round;
    ASSERT_EQ(verdict.status == Status::supported, is_sound) << "round " << round;
    ASSERT_EQ(verdict.status == Status::undetermined, verdict.kind == Kind::not_judged);
  }
}

TEST_F(VerdictProperty, AnAllowanceNeverHidesAnObjectionOrGoesUntold) {
  for (int round = 0; round < rounds; ++round) {
    const Findings findings = any_findings();
    const Allowances allowances = any_allowances();
    const Verdict strict = verdict_on(findings, {});
    const Verdict lenient = verdict_on(findings, allowances);
    ASSERT_LE(lenient.kind, strict.kind);
    ASSERT_TRUE(std::ranges::includes(allowances, lenient.allowed));
    ASSERT_TRUE(findings.objections.empty() || lenient.kind != Kind::starts);
    ASSERT_TRUE(lenient.kind == strict.kind || (!lenient.allowed.empty() && lenient.diagnosis));
  }
}

TEST(Control, VouchesOnlyForStagesThatItPassedWithoutFailingAnother) {
  const Rehearsal refused{.stages = stages_of("ppfs"), .refusal = finding(Cause::python_error)};
  const std::vector<std::pair<Rehearsal, std::optional<Cause>>> rows{
      {{.stages = stages_of("pppp")}, std::nullopt},
      {{.stages = stages_of("pppn")}, std::nullopt},
      {{.stages = stages_of("ppnn")}, Cause::control_failed},
      {{.stages = stages_of("pppf"), .refusal = finding(Cause::weights_mismatch)},
       Cause::control_failed},
      {{.stages = stages_of("ppfs"), .refusal = finding(Cause::missing_library)},
       Cause::missing_library},
      {{.stages = stages_of("nnnn"), .breakage = finding(Cause::timeout)}, Cause::timeout},
  };
  for (const auto& [control, cause] : rows) {
    Rehearsal held = refused;
    if (!vouches_for(control, refused))
      held.withdraw_blame(failed_control(control, refused, "orchid"), "");
    EXPECT_EQ(held.breakage ? std::optional(held.breakage->cause) : std::nullopt, cause);
    EXPECT_EQ(held.refusal.has_value(), !cause);
    EXPECT_EQ(held[Stage::build].state, cause ? StageState::not_judged : StageState::failed);
    EXPECT_EQ(held[Stage::weights].state, cause ? StageState::not_judged : StageState::skipped);
  }
}

}  // namespace
}  // namespace archreg
