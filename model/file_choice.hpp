#pragma once

// Which of a repository's files an engine takes. Paths are relative to the repository.

#include <cstdint>

#include "support/strings.hpp"

namespace archreg {

struct FileChoice {
  enum class Part : std::uint8_t {
    any,      // No engine chooses: the safetensors, or else each GGUF.
    model,    // All but GGUFs.
    weights,  // The same, for an adapter or a draft, which needs no tokenizer.
    tokenizer,
    config,
    code,
    gguf,  // One model, by llama.cpp's rules.
  };
  Part part = Part::any;

  // These are for a GGUF.
  Strings usual_quants;
  bool wants_projector = false;
  std::string heads;  // It names the kinds of draft head that the engine would take; "*" is any.

  // As words for another process.
  Strings words() const;
  static FileChoice from_words(const Strings& words);
};

struct ChosenGgufs {
  std::string model;             // Its first shard. It is empty if there is none.
  std::string projector;         // This is empty if none is wanted, or there is none.
  bool is_first_choice = false;  // No file that `paths` lack could have been preferred.
};

// `quant` is a tag, a file's path, or empty. Throws UsageError, in which the repository is `name`,
// if the engine would take other files from it than archreg can tell.
ChosenGgufs choose_ggufs(const Strings& paths, const std::string& quant, const FileChoice& choice,
                         const std::string& name);

// Those that the choice takes. Throws UsageError if there are none of its kind.
Strings chosen_files(const Strings& paths, const std::string& quant, const FileChoice& choice,
                     const std::string& name);

// Whether an engine that finds these names in its cache has all that it needs of the repository.
// Other programs leave a config or a tokenizer alone there, and stopped downloads some shards.
bool is_whole_download(const Strings& paths, FileChoice::Part part);

bool has_every_shard(const Strings& paths, const std::string& path);

}  // namespace archreg
