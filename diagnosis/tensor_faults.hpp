#pragma once

// What the stories of a checkpoint and of an adapter are told with.

#include "diagnosis/diagnosis.hpp"

namespace archreg {

using TensorFaults = std::vector<TensorFault>;

struct SortedFaults {
  TensorFaults unloaded;
  TensorFaults unexpected;
  TensorFaults misshapen;
  TensorFaults refused;
  TensorFaults ignored;
};

struct TensorStory {
  std::string culprit;
  std::string summary;
  std::string remedy;
};

// "a.weight", or "a.weight and 3 more tensors".
std::string first_of(const TensorFaults& faults);
std::string with_shapes(const TensorFault& fault);

}  // namespace archreg
