// A quick, seeded form of tools/fuzz. It finds most under the sanitizers.

#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/targets.hpp"

namespace archreg {
namespace {

std::string mutated(std::string bytes, std::mt19937& chance) {
  for (unsigned left = 1 + chance() % 3; left > 0 && !bytes.empty(); --left) {
    const std::size_t at = chance() % bytes.size();
    const unsigned way = chance() % 8;
    if (way == 0) {
      bytes.resize(at);
    } else if (way == 1) {
      bytes.insert(at, bytes.substr(chance() % bytes.size(), 12));
    } else if (way == 2) {
      bytes.replace(at, 8, 8, '\xff');
    } else {
      bytes[at] = static_cast<char>(chance());
    }
  }
  return bytes;
}

TEST(Readers, AcceptTheirSeedsAndSurviveDamageToThem) {
  for (const FuzzTarget& target : fuzz_targets()) {
    std::mt19937 chance(1);
    int refused = 0;
    for (const std::string& seed : target.seeds()) {
      EXPECT_TRUE(target.read(seed)) << target.name;
      for (int turn = 0; turn < 2000; ++turn) refused += target.read(mutated(seed, chance)) ? 0 : 1;
    }
    EXPECT_GT(refused, 100) << target.name;
  }
}

}  // namespace
}  // namespace archreg
