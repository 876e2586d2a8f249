#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "support/json.hpp"

namespace archreg {

struct CheckedModel {
  std::string name;  // As the user gave it, or could.
  Json answer;       // This is {"schema", "error"} if the model could not be read.
  int exit_code = 0;
  std::size_t order = 0;  // Which of those that were asked about it came of.

  bool is_error() const { return answer.contains("error"); }
};
using CheckedModels = std::vector<CheckedModel>;

}  // namespace archreg
