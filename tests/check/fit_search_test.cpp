#include <gmock/gmock.h>

#include <random>

#include "check/search/splits.hpp"
#include "made_engine.hpp"
#include "support/error.hpp"

namespace archreg::made {
namespace {

std::vector<Gpu> gpus_named(const std::string& names) {
  std::vector<Gpu> gpus;
  for (const std::string& name : split(names, " ")) gpus.push_back(parse_gpu(name));
  return gpus;
}

std::string plans_text(const Engine& engine, const FitQuestion& question,
                       std::size_t most_rounds = SIZE_MAX) {
  Trials trials;
  Strings lines;
  for (const FitPlan& plan : plans_for(engine, question, trials, most_rounds)) {
    const std::string rest =
        plan.trial != nullptr
            ? fmt::format("{} {}", plan.devices, join(plan.trial->attempt.arguments, " "))
            : std::string(name_of(plan.diagnosis.value().cause));
    lines.emplace_back(trim(plan.device + " " + rest));
  }
  return join(lines, "; ");
}

TEST(FitSearch, FindsTheFewestOfEachDevice) {
  EXPECT_EQ(plans_text({}, {gpus_named("L4 H100 T4")}),
            "L4 2 --tensor-size 2; H100 1; T4 3 --pipeline-size 3 --dtype half");
  EXPECT_EQ(plans_text({.can_pipeline = false}, {gpus_named("T4")}),
            "T4 4 --dtype half --tensor-size 4");
  EXPECT_EQ(plans_text({.heads = 9}, {gpus_named("L4")}), "L4 2 --pipeline-size 2");
  EXPECT_EQ(plans_text({.weights = 400}, {gpus_named("L4 H100")}),
            "L4 too_large; H100 6 --tensor-size 2 --pipeline-size 3");
}

TEST(FitSearch, HoldsTheContextAndTheConcurrency) {
  EXPECT_EQ(plans_text({}, {gpus_named("L4"), 8192}), "L4 1 --context 8192");
  EXPECT_EQ(plans_text({}, {gpus_named("L4"), 8192, 8}), "L4 2 --context 8192 --tensor-size 2");
  EXPECT_EQ(plans_text({}, {gpus_named("L4"), 512, 32}), "L4 1 --context 512 --requests 32");
  EXPECT_EQ(plans_text({}, {gpus_named("L4"), std::nullopt, 64}), "L4 too_large");
}

TEST(FitSearch, EnlargesACacheThatStartsTooSmall) {
  const Engine engine{.takes_any_cache = true};
  EXPECT_EQ(plans_text(engine, {gpus_named("L4"), 8192}), "L4 1 --context 8192");
  // The first cache holds this only without its margin.
  EXPECT_EQ(plans_text(engine, {gpus_named("L4"), 30000}),
            "L4 1 --context 30000 --memory-fraction 0.98");
  Trials trials;
  EXPECT_EQ(plans_for(engine, {gpus_named("L4")}, trials).at(0).devices, 2);
  EXPECT_EQ(trials.size(), 2);
}

TEST(FitSearch, KeepsTheGivenArguments) {
  const auto given = [](const char* gpu, const char* line) {
    return plans_text({}, {gpus_named(gpu), std::nullopt, 1, words_of(line)});
  };
  EXPECT_EQ(given("H100", "-t 4 --eager"), "H100 4 -t 4 --eager");
  EXPECT_EQ(given("L4", "-t 1"), "L4 2 -t 1 --pipeline-size 2");
  EXPECT_EQ(given("L4", "--context 4096"), "L4 1 --context 4096");
  EXPECT_EQ(given("T4", "--dtype bfloat16"), "T4 unsupported_feature");
  EXPECT_EQ(given("L4", "--egaer"), "L4 invalid_argument");
  EXPECT_EQ(given("L4", "-t 3"), "L4 invalid_argument");
}

TEST(FitSearch, TakesThisHostsGpuOrCommonOnes) {
  const Engine small{.weights = 1, .context = 4096};
  EXPECT_EQ(plans_text(small, {}), "T4 1 --dtype half; L4 1; L40S 1; A100-80GB 1; H100 1");
  EXPECT_EQ(plans_text({.device_count = 2, .host_gpu = parse_gpu("A10")}, {}),
            "A10 2 --tensor-size 2");
  EXPECT_EQ(plans_text({.device_count = 1, .host_gpu = parse_gpu("A10")}, {}), "A10 too_large");
  EXPECT_EQ(plans_text({.is_for_cpu = true}, {}), "CPU 1");
  EXPECT_EQ(plans_text({.is_for_cpu = true}, {gpus_named("H100")}), "H100 not_judged");
}

TEST(FitSearch, RefusesAContextPastTheModels) {
  EXPECT_THAT([] { plans_text({}, {gpus_named("L4"), 200000}); },
              testing::ThrowsMessage<UsageError>(testing::HasSubstr("131,072")));
  EXPECT_THROW(plans_text({}, {gpus_named("L4"), 4096, 1, {"--context", "8192"}}), UsageError);
}

TEST(FitSearch, BlamesNoDeviceForBrokenFilesOrItsOwnTime) {
  EXPECT_EQ(plans_text({.has_broken_files = true}, {gpus_named("L4 H100")}),
            "L4 incomplete_model; H100 incomplete_model");
  EXPECT_EQ(plans_text({}, {gpus_named("L4 H100")}, 1), "L4 not_judged; H100 1");
}

TEST(FitSearch, AgreesWithTryingEverySplitInFewRehearsals) {
  std::mt19937 random(23);  // NOLINT(bugprone-random-generator-seed)
  constexpr std::size_t rounds = 20;
  std::size_t sizings = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    const Engine engine{.weights = static_cast<double>(1 + random() % 200),
                        .cache_per_token = static_cast<double>(8 + random() % 300),
                        .heads = 6 + random() % 27,
                        .can_pipeline = random() % 4 != 0};
    Trials trials;
    for (const FitPlan& plan :
         plans_for(engine, {gpus_named("L4 A10G L40S A100-80GB H100")}, trials)) {
      std::uint64_t fewest = 0;
      for (std::uint64_t count = most_devices; count > 0; --count) {
        for (const Split& split : splits_into(count, guide())) {
          const Strings words =
              words_of(fmt::format("-t {} --pipeline-size {}", split[0], split[1]));
          if (engine({words, {}, parse_gpu(plan.device)}).is_sound()) fewest = count;
        }
      }
      EXPECT_EQ(plan.devices, fewest) << round << " " << plan.device;
    }
    sizings += std::ranges::count_if(
        trials, [](const Trial& each) { return each.rehearsal.memory.weights_bytes.has_value(); });
  }
  EXPECT_LE(sizings, rounds * 8);
}

}  // namespace
}  // namespace archreg::made
