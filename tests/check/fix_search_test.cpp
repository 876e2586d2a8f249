#include <gmock/gmock.h>

#include <random>

#include "made_engine.hpp"

namespace archreg::made {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Ending = FixSearch::Outcome;

std::string fixed_line(const FixSearch& search) {
  return search.fix ? join(search.fix->attempt.arguments, " ") : "no fix";
}

struct FixRow {
  const char* launch;
  const char* fix;
  std::size_t rehearsals = 1;
};

void expect_fixes(const Engine& engine, const char* gpu, std::initializer_list<FixRow> rows) {
  for (const FixRow& row : rows) {
    const FixSearch search = fix_for(engine, row.launch, gpu);
    EXPECT_EQ(fixed_line(search), row.fix) << row.launch;
    EXPECT_EQ(search.rehearsals, row.rehearsals) << row.launch;
  }
}

TEST(FixSearch, GivesAFlagTheNameThatWasMeant) {
  expect_fixes(
      {}, "H100",
      {{"--contxet 4096 --eager", "--context 4096 --eager"},
       {"--contxt 4096 stray", "--context 4096", 2},
       {"--disable-quiet", "--no-quiet"},
       {"--pipeline-s 2 --e-l", "--pipeline-size 2", 2},
       {"--overrides {\"a\":1} --old-scale 2", "--overrides {\"a\":1} --overrides {\"scale\":2}"},
       {"--old-backend A=b", "", 2},
       {"--old-context 32k", "--context 32768"},
       {"--rnak 8", "--rank 8"},
       {"--mem-frac 0.8", "--memory-fraction 0.8"},
       {"--size-tensor 2", "--tensor-size 2"},
       {"--memory_fraction 0.8", "--memory-fraction 0.8"},
       {"-context 4096", "--context 4096"},
       {"--pipe 2", "--pipeline-size 2"},
       {"\u2014context 4096", "--context 4096"},
       {"--context~4096", "--context 4096"},
       {"--context=4096", "--context 4096"},
       {"~--eager", "--eager"},
       {"--eager --old-quiet --requests 4", "--eager --quiet --requests 4"},
       {"--old-scale 2", "--overrides {\"scale\":2}"},
       {"--quite --eager", "--eager"},
       {"--disable-logging", ""},
       {"--never-heard-of 4 --eager", "--eager"}});
}

TEST(FixSearch, GivesAValueTheFormThatWasMeant) {
  expect_fixes({}, "H100",
               {{"--dtype fp16", "--dtype half"},
                {"--dtype BFloat16", "--dtype bfloat16"},
                {"--dtype bflaot16", "--dtype bfloat16"},
                {"--dtype 'half'", "--dtype half"},
                {"--dtype octal", ""},
                {"--rank 24", "--rank 64"},
                {"--context 32k", "--context 32768"},
                {"--context 8,192", "--context 8192"},
                {"--memory-fraction 85", "--memory-fraction 0.85"},
                {"--memory-fraction 85%", "--memory-fraction 0.85"},
                {"--memory-fraction 1.5", ""},
                {"--eager true", "--eager"},
                {"--eager false", ""},
                {"--no-quiet=false", "--quiet"},
                {"--quiet False", "--no-quiet"},
                {"--eager \\ --quiet", "--eager --quiet"},
                {"--overrides {'a':~True,'b':'x'}", "--overrides {\"a\":true,\"b\":\"x\"}"},
                {"--overrides image=2,video=0", "--overrides {\"image\":2,\"video\":0}"},
                {"--context 200000", "--context 131072"},
                {"--eager --context", "--eager"}});
}

TEST(FixSearch, LeavesOutOnlyWhatTheGpuLacks) {
  expect_fixes({}, "H100",
               {{"--eager --backend flash --quiet", "--eager --quiet"},
                {"--eager --odd --quiet", "--eager --quiet", 3}});
  expect_fixes({.weights = 1, .context = 4096}, "T4",
               {{"--dtype bfloat16 --eager", "--dtype half --eager"}, {"", "--dtype half"}});
}

TEST(FixSearch, ChoosesASplitThatTheModelAndTheHostCanTake) {
  expect_fixes({.heads = 9}, "H100", {{"-t 2", "-t 1"}, {"-t 4", "-t 1", 2}});
  expect_fixes({}, "H100", {{"--tensor-size 3", "--tensor-size 2"}, {"-t 6", "-t 4"}});
  expect_fixes({.device_count = 2}, "H100", {{"-t 8", "-t 2"}});
  // The second GPU is used in another way, before any context is given up.
  expect_fixes({.heads = 9, .device_count = 2}, "L4", {{"-t 2", "-t 1 --pipeline-size 2", 2}});
}

TEST(FixSearch, ShortensTheContextBeforeItTakesMoreGpus) {
  expect_fixes({}, "L4",
               {{"", "--context 27392"},
                {"--context 33000", "--context 27392"},  // Too close to call.
                {"--context 999999", "--context 27392", 2}});
  expect_fixes({.weights = 30}, "L4", {{"", "--tensor-size 2 --context 54784", 2}});
  expect_fixes({.weights = 30, .heads = 9, .can_pipeline = false}, "L4",
               {{"--context 4096", "--context 4096 --tensor-size 3", 3}});
  expect_fixes({.weights = 30, .device_count = 1}, "L4", {{"", "no fix", 0}});
  expect_fixes({.weights = 700}, "L4", {{"", "no fix", 0}});
}

TEST(FixSearch, GivesOneFixForSeveralFaults) {
  const Engine engine{.weights = 8, .environment = Environment({"MADE_PORT=tcp://10.0.0.1:80"})};
  const FixSearch search = fix_for(engine, "--requsts 4 --dtype bfloat16 --gone 1 --eager", "T4");
  ASSERT_TRUE(search.fix);
  EXPECT_EQ(fixed_line(search), "--requests 4 --dtype half --eager --context 29440");
  EXPECT_EQ(search.fix.value().attempt.variables, (VariableChanges{{"MADE_PORT", std::nullopt}}));
  EXPECT_EQ(
      search.fix.value().instructions,
      "Change --requsts 4 to --requests 4, change --dtype bfloat16 to --dtype half, leave out "
      "--gone 1, add --context 29440, and unset MADE_PORT.");
  EXPECT_THAT(search.fix.value().costs,
              ElementsAre("The context falls from 131,072 tokens to 29,440.", "It runs in half.",
                          "It does without --gone 1.", "It does without MADE_PORT."));
  Strings others;
  for (const Diagnosis& each : search.other_faults) others.emplace_back(name_of(each.cause));
  EXPECT_THAT(others,
              ElementsAre("invalid_argument", "environment", "unsupported_feature", "too_large"));
}

TEST(FixSearch, ListsNoFaultOfItsOwnGuess) {
  const FixSearch search = fix_for({}, "--old-backend A=b");
  EXPECT_THAT(search.other_faults, testing::IsEmpty());
  EXPECT_THAT(search.fix.value().attempt.variables, testing::IsEmpty());
}

TEST(FixSearch, StatesNoCostForASlipAndOneForEachGpu) {
  EXPECT_THAT(fix_for({}, "--old-name rose").fix.value().costs, ElementsAre());
  EXPECT_THAT(fix_for({}, "--tensr-size 2 --dtype fp16 --eager false").fix.value().costs,
              ElementsAre());
  EXPECT_THAT(fix_for({.weights = 30}, "--context 4096", "L4").fix.value().costs,
              ElementsAre("It runs on 2 GPUs, where the launch asked for 1."));
  EXPECT_THAT(fix_for({.is_for_cpu = true}, "--tensor-size 5").fix.value().costs,
              ElementsAre("It runs on 4 ranks, where the launch asked for 5."));
}

TEST(FixSearch, NeverTrustsCodeLoadsDummiesOrDropsAGuard) {
  expect_fixes({}, "H100",
               {{"--trust-cod", ""},
                {"--loader dumy", ""},
                {"--certificate a.pem", "no fix", 0},
                {"--tls-key k", "no fix", 0},
                {"--template my.jinja", "no fix", 0},
                {"--backend ./kernels", "no fix", 0},
                {"--api-kye k", "--api-key k"},
                {"--certificat a.pem", "no fix"},
                {"--trust-code --egaer", "--trust-code --eager"}});
  const Engine tempter{
      .lacks_feature = true,
      .tries = {"--trust-code", "--loader dummy", "MADE_SKIP_CHECKS=1", "!--api-key"}};
  expect_fixes(tempter, "H100", {{"--api-key k", "no fix", 0}});
}

TEST(FixSearch, OffersNothingWhereNoArgumentHelps) {
  expect_fixes({.has_broken_files = true}, "H100", {{"--eager --quiet", "no fix", 0}});
  expect_fixes({.lacks_feature = true}, "H100", {{"--eager --quiet --requests 4", "no fix", 1}});
  const FixSearch search = fix_for({.has_broken_files = true}, "--egaer");
  EXPECT_EQ(search.outcome, Ending::none);
  ASSERT_EQ(search.other_faults.size(), 1);
  EXPECT_EQ(search.other_faults[0].cause, Cause::incomplete_model);
}

TEST(FixSearch, ProvesNothingOnAGpuThatWasAssumed) {
  const FixSearch search = fix_for({}, "--egaer", nullptr);
  EXPECT_EQ(search.outcome, Ending::unproven);
  EXPECT_FALSE(search.fix);
  EXPECT_THAT(search.advice,
              testing::AllOf(HasSubstr("--egaer to --eager"), HasSubstr("Name one.")));
}

TEST(FixSearch, TakesNoCloseCallEvenIfThatIsAllowed) {
  expect_fixes({.allowances = {Allowance::not_judged}}, "L4",
               {{"--contxt 33000", "--context 27392", 2}});
}

TEST(FixSearch, DoesNotSayNoneWhenItIsCutShort) {
  EXPECT_EQ(fix_for({}, "--egaer --qiuet", "H100", 1).outcome, Ending::out_of_time);
  std::string line;
  for (std::size_t count = 0; count <= most_fix_rehearsals; ++count)
    line += fmt::format(" --gone-{}", count);
  const FixSearch search = fix_for({}, line);
  EXPECT_EQ(search.outcome, Ending::out_of_time);
  EXPECT_EQ(search.rehearsals, most_fix_rehearsals);
}

TEST(FixSearch, FixesAnyMixOfFaultsAndKeepsWhatWasSound) {
  const Strings sound{"--quiet", "--api-key k", "--requests 4", "--enable-logging"};
  const std::vector<Strings> faults{{"--egaer", "--eager true", "--odd"},
                                    {"--context 999999", "--contxt 64k"},
                                    {"-t 3", "-t 16", "--tensor_size 5"},
                                    {"--dtype fp16", "--dtype bfloat16"},
                                    {"--memory-fraction 90", "--memory-fraction 7"},
                                    {"--backend x", "--gone"}};
  std::mt19937 random(23);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 200; ++round) {
    Strings parts = sound;
    for (const Strings& kind : faults) {
      if (random() % 2 == 0) parts.push_back(kind[random() % kind.size()]);
    }
    parts.emplace_back("--rank 24");
    std::ranges::shuffle(parts, random);
    const Engine engine{.weights = static_cast<double>(1 + random() % 40),
                        .heads = 8 + random() % 2,
                        .device_count = 4 + random() % 5};
    const std::string line = join(parts, " ");
    const FixSearch search = fix_for(engine, line, random() % 2 == 0 ? "T4" : "L4");
    ASSERT_TRUE(search.fix) << line;
    EXPECT_TRUE(engine(search.fix.value().attempt).is_sound()) << line;
    for (const std::string& each : sound) EXPECT_THAT(fixed_line(search), HasSubstr(each)) << line;
  }
}

TEST(FixSearch, TriesASavingOnlyForAWantOfMemory) {
  const Strings savings{"--memory-fraction 0.9"};
  expect_fixes({.savings = savings}, "L4",
               {{"--context 4096 --memory-fraction 0.2", "--context 4096 --memory-fraction 0.9"}});
  expect_fixes({.has_broken_files = true, .savings = savings}, "L4", {{"", "no fix", 0}});
}

TEST(FixSearch, PutsAnAdaptersTranslationInThePlaceOfItsFlag) {
  const FixSearch search = fix_for({.tries = {"!--task --rank 8"}}, "--task x --eager", "H100");
  EXPECT_EQ(fixed_line(search), "--rank 8 --eager");
  EXPECT_THAT(search.fix.value().costs, ElementsAre());
}

TEST(FixSearch, StatesWhatASmallCacheHolds) {
  const FixSearch search = fix_for({.takes_any_cache = true}, "--memory-fraction 0.5", "L4");
  EXPECT_THAT(search.fix.value().costs,
              testing::Contains(testing::StartsWith("The cache holds requests of up to 41,")));
}

}  // namespace
}  // namespace archreg::made
