#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// How to reach the hub, from the variables that huggingface_hub and its HTTP libraries read.
struct HubAccount {
  explicit HubAccount(const Environment& environment);  // Throws UsageError.

  std::string endpoint;
  bool is_offline = false;
  bool sends_token = true;
  std::string certificate_file;
  std::string certificate_folder;
  long stall_seconds = 10;
};

}  // namespace archreg
