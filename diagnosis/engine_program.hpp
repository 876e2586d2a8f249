#pragma once

#include <span>

#include "config/manifest.hpp"

namespace archreg {

// The engine whose program, or whose module after `python -m`, a command line starts with.
struct EngineProgram {
  std::shared_ptr<const Manifest> engine;  // Null if there is none.
  std::span<const std::string> arguments;  // The rest of the line.
  bool is_module = false;
  bool is_command = false;  // It is one of the launch's `commands`.
};

EngineProgram engine_program(std::span<const std::string> words, const Manifests& adapters);

// Of `python [OPTION]... -m MODULE [ARGUMENT]...`, the words from MODULE on; otherwise none.
std::span<const std::string> python_module(std::span<const std::string> words);

}  // namespace archreg
