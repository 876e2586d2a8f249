#pragma once

#include "config/manifest.hpp"
#include "support/environment.hpp"

namespace archreg {

// A command line that starts an engine, taken apart by that engine's manifest.
struct Launch {
  std::shared_ptr<const Manifest> manifest;
  std::string program;  // The engine's own, or an interpreter.
  Strings variables;    // The NAME=VALUE words that stood before the program.
  std::string model;
  bool names_repository = false;  // The engine itself finds a GGUF in it.
  Strings arguments;              // All the others, for the engine's own parser.
};

// Throws UsageError if no adapter knows the program, or the line names no model.
Launch parse_launch(const Strings& words, const Manifests& adapters,
                    const Environment& environment);

}  // namespace archreg
