#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace archreg {

// A JSON object as Python writes it, with NaN and Infinity, which read as 0. Throws ModelProblem.
// Its keys are sorted: an index has too many for the ordered kind, which searches them one by one.
nlohmann::json parse_python_json(std::string text, const std::string& path);

}  // namespace archreg
