#pragma once

#include "diagnosis/tensor_faults.hpp"

namespace archreg {

// Whether a plugin's name for a part of the launch is that of a LoRA adapter.
bool is_adapter_part(std::string_view part);

// How an adapter comes to have these faults, of which there is at least one.
TensorStory tell_adapter_story(const SortedFaults& faults);

// Adds the model that the adapter says it was made for, unless `base` is empty.
void name_base_model(const std::string& base, Diagnosis& diagnosis);

}  // namespace archreg
