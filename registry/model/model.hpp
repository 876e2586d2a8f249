#pragma once

#include <optional>
#include <string>

#include "inspector/diagnosis/diagnosis.hpp"

namespace archreg {

// What a model's files say. They are untrusted: only headers and configs are read.
struct Model {
  std::string path;    // The file or folder that was read; empty for a config that came as text.
  std::string format;  // huggingface, mistral, gguf, peft or diffusers; empty if unknown.
  Strings architectures;
  std::string model_type;

  std::string implied_architecture;  // For a format that states none.
  bool has_remote_code = false;
  Strings notes;  // Worth knowing, but no part of the verdict.

  // Why no engine needs to be asked.
  std::optional<Diagnosis> problem;
};

// `name` is a file, a folder, or a name in the local hub cache. Throws UsageError if it is none of
// those, cannot be read, or stands for several models.
class Environment;
Model read_model(const std::string& name, const Environment& environment);

// A config.json or one of its kin. `label` names it in messages.
Model read_model_config(std::string text, const std::string& label);

inline constexpr std::size_t largest_config = 16 << 20;

}  // namespace archreg
