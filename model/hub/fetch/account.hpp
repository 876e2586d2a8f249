#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// How to reach the hub, from the variables that huggingface_hub and its HTTP libraries read.
struct HubAccount {
  explicit HubAccount(const Environment& environment);  // Throws UsageError.

  std::string endpoint;
  std::string token;
  std::string token_origin;  // The variable or file that it came from.
  bool is_offline = false;
  std::string certificate_file;
  std::string certificate_folder;
  long stall_seconds = 10;
};

}  // namespace archreg
