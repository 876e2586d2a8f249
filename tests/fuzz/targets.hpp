#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace archreg {

// A reader of untrusted bytes. `read` says whether it accepted them, and throws or aborts on a
// fault.
struct FuzzTarget {
  std::string_view name;
  bool (*read)(std::string_view bytes);
  std::vector<std::string> (*seeds)();  // All of which it accepts.
};

std::span<const FuzzTarget> fuzz_targets();

bool fuzz_deployment(std::string_view bytes);
std::vector<std::string> deployment_seeds();

}  // namespace archreg
