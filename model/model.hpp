#pragma once

#include <optional>
#include <string>

#include "diagnosis/diagnosis.hpp"
#include "model/stored_launch.hpp"

namespace archreg {

// Something wrong with a file that an engine may or may not read. It explains a refusal in `stage`.
struct Flaw {
  Stage stage = Stage::config;
  Diagnosis diagnosis;
  bool is_fatal = false;  // It is the verdict unless an engine gets through that stage.
};

// What a model's files say. They are untrusted: only headers and configs are read.
struct Model {
  std::string path;    // The file or folder that was read; empty for a config that came as text.
  std::string format;  // huggingface, mistral, gguf, peft or diffusers; empty if unknown.
  Strings architectures;
  std::string model_type;
  std::string commit;                // Of a model that was read from a hub.
  std::uint64_t size_bytes = 0;      // Of a GGUF, with its other shards.
  std::uint64_t stated_context = 0;  // Of a GGUF. Only an engine knows whether it holds.
  Strings shards;  // Of a GGUF whose files' names do not lead to each other. The first is `path`.
  std::optional<StoredLaunch> launch;

  std::string implied_architecture;  // For a format that states none.
  bool has_remote_code = false;
  Strings notes;  // Worth knowing, but no part of the verdict.

  // Why no engine needs to be asked.
  std::optional<Diagnosis> problem;
  std::vector<Flaw> flaws;  // A fatal one is also the `problem`.
  Strings absent_code;      // The config's auto_map names these files, and the folder lacks them.
  Strings withheld_files;   // A saved skeleton has these only by name.
  std::optional<std::string>
      lone_config;  // The text of a config that was given without its folder.

  bool can_be_rehearsed() const { return !problem || std::ranges::any_of(flaws, &Flaw::is_fatal); }
};

// `name` is a file, a folder, or a name in a local store. Throws UsageError if it is none of
// those, cannot be read, or stands for several models.
class Environment;
Model read_model(const std::string& name, const Environment& environment);

// A config.json or one of its kin. `label` names it in messages.
Model read_model_config(std::string text, const std::string& label);

// Nothing unless `path` is a file of weights, and a broken one.
std::optional<Diagnosis> problem_of_weights_file(const std::string& path);

inline constexpr std::size_t largest_config = 16 << 20;

}  // namespace archreg
