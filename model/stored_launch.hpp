#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/strings.hpp"

namespace archreg {

// What a manifest in Ollama's store adds to the model's own GGUF when Ollama starts it.
struct StoredLaunch {
  std::string projector;  // This is the model itself if that has its vision tensors inside.
  Strings adapters;
  Strings draft;  // Its shards.
  std::string draft_architecture;
  bool renders_chats = false;  // Ollama does, and so the GGUF's template goes unused.

  // A Modelfile's parameters.
  std::optional<std::int64_t> context;
  std::optional<std::int64_t> batch;
  std::optional<std::int64_t> gpu_layers;
  std::optional<std::int64_t> draft_tokens;

  bool uses_draft() const { return !draft.empty() && draft_tokens.value_or(1) > 0; }
  bool has_other_files() const { return !projector.empty() || !adapters.empty() || !draft.empty(); }
};

}  // namespace archreg
