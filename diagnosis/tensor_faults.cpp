#include "diagnosis/tensor_faults.hpp"

#include <fmt/format.h>

namespace archreg {

std::string first_of(const TensorFaults& faults) {
  if (faults.size() == 1) return faults[0].name;
  if (faults.size() == 2) return faults[0].name + " and " + faults[1].name;
  return fmt::format("{} and {} more tensors", faults[0].name, faults.size() - 1);
}

std::string with_shapes(const TensorFault& fault) {
  if (fault.found.empty()) return fault.name;
  if (fault.expected.empty()) return fault.name + " " + fault.found;
  return fmt::format("{} is {}, where the model needs {}", fault.name, fault.found, fault.expected);
}

}  // namespace archreg
