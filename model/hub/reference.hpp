#pragma once

#include <string>

#include "support/environment.hpp"

namespace archreg {

// A model on the Hugging Face hub.
struct HubReference {
  std::string repository;  // "ORG/NAME"
  std::string revision = "main";
  std::string folder;  // A subfolder that holds the model; mostly empty.
  std::string quant;   // This chooses a GGUF, and may be its path in `folder`.

  std::string root() const;  // "hf://ORG/NAME[/FOLDER]"
  std::string text() const;  // This is read back as the same reference.

  bool operator==(const HubReference&) const = default;
};

// Whether this is hf://... or a web address.
bool is_hub_address(const std::string& name);

// Reads "hf://ORG/NAME[@REVISION][/PATH][:QUANT]", or the address of one of the model's pages.
// Throws UsageError.
HubReference parse_hub_reference(const std::string& name, const Environment& environment);

std::string hub_endpoint(const Environment& environment);
bool is_hub_offline(const Environment& environment);

}  // namespace archreg
