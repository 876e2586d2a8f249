#include "diagnosis/experiments.hpp"

#include <csignal>
#include <random>

#include "diagnosis/elf/library_search.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

Exchange exchange_of(const Ending& ending, const std::string& records,
                     const Request& request = List{}) {
  return {std::make_shared<WorkerRun>(Observation{.worker = ending, .records = records}), request};
}

Exchange outcome(bool fails) {
  return fails ? exchange_of({.signal = SIGSEGV}, "phase\tload\n")
               : exchange_of({.exit_code = 0}, "phase\texit\n");
}

// The guilty preloads among six, in a world where `fails` decides each run.
Strings guilty_when(const std::function<bool(const Strings&)>& fails) {
  const Environment environment({"LD_PRELOAD=a:b c:d:e:f"});
  const auto rerun = [&](const Environment& changed, double) {
    return outcome(fails(preload_entries(changed)));
  };
  Strings names;
  for (const Suspect& suspect :
       experiment(outcome(true), environment, suspects_in(environment, ""), rerun, 60).guilty) {
    names.push_back(suspect.entry);
  }
  return names;
}

TEST(Experiment, FindsExactlyTheGuiltySetWhicheverItIs) {
  for (unsigned set = 1; set < 64; ++set) {
    Strings guilty;
    for (unsigned bit = 0; bit < 6; ++bit) {
      if (((set >> bit) & 1) != 0) guilty.emplace_back(1, 'a' + bit);
    }
    EXPECT_EQ(guilty_when([&](const Strings& present) {
                return std::ranges::any_of(guilty, [&](auto& name) { return has(present, name); });
              }),
              guilty);
  }
}

TEST(Experiment, FindsTheGuiltyOneBesideOneThatIsNeeded) {
  EXPECT_THAT(guilty_when([](auto& present) { return has(present, "b") || !has(present, "e"); }),
              ElementsAre("b"));
}

TEST(Experiment, ProvesNothingOfAFailureThatComesByChanceOrByTurns) {
  std::mt19937 random(7);
  for (int round = 0; round < 900; ++round) {
    std::bernoulli_distribution crashes((1 + round % 9) / 10.0);
    ASSERT_THAT(guilty_when([&](auto&) { return crashes(random); }), IsEmpty()) << round;
  }
  for (int period = 1; period < 12; ++period) {
    int runs = 0;
    EXPECT_THAT(guilty_when([&](auto&) { return ++runs % period == 0; }), IsEmpty());
    EXPECT_THAT(guilty_when([&](auto&) { return ++runs % period != 0; }), IsEmpty());
  }
}

TEST(Experiment, ProvesNothingWhereWhatFailedOnlyVanishes) {
  const Environment environment({"LD_LIBRARY_PATH=/addon"});
  const auto is_proven = [&](const Request& request, const std::string& start,
                             const std::string& rest) {
    const Exchange failure = exchange_of({.signal = SIGSEGV}, "phase\tdescribe\n" + start, request);
    const auto rerun = [&](const Environment& changed, double) {
      return changed.find("LD_LIBRARY_PATH")
                 ? failure
                 : exchange_of({.exit_code = 0}, rest + "phase\texit\n", request);
    };
    return !experiment(failure, environment, suspects_in(environment, ""), rerun, 60)
                .guilty.empty();
  };
  const std::string begin = "begin\tdescribe\tA\n";
  EXPECT_TRUE(is_proven(Describe{"A"}, begin, begin + "described\t\t\t\n"));
  EXPECT_FALSE(is_proven(Describe{"A"}, begin, begin + "not_provided\n"));
  EXPECT_TRUE(is_proven(List{}, "architecture\tA\n", "architecture\tA\n"));
  EXPECT_FALSE(is_proven(List{}, "architecture\tA\n", "architecture\tB\n"));
  EXPECT_FALSE(is_proven(List{}, "", "declined\tno device\n"));
}

TEST(Experiment, NeverSuspectsTheCryptoPolicy) {
  const Environment environment({"OPENSSL_CONF=/p", "OPENSSL_FORCE_FIPS_MODE=1", "USER=u"});
  EXPECT_THAT(suspects_in(environment, "see OPENSSL_CONF and OPENSSL_FORCE_FIPS_MODE"), IsEmpty());
}

}  // namespace
}  // namespace archreg
