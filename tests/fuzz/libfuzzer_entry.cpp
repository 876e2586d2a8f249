// libFuzzer's way in. The working folder's name chooses the target; see tools/fuzz.

#include <algorithm>
#include <cstdint>
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"
#include "tests/fuzz/targets.hpp"

namespace {
const archreg::FuzzTarget* target = nullptr;
}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const std::string name = std::filesystem::current_path().filename();
  const auto targets = archreg::fuzz_targets();
  const auto found = std::ranges::find(targets, name, &archreg::FuzzTarget::name);
  if (found == targets.end()) throw archreg::Error("there is no fuzz target named " + name);
  target = &*found;
  int number = 0;
  for (const std::string& seed : target->seeds()) {
    archreg::replace_file("corpus/seed-" + std::to_string(++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  target->read({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
