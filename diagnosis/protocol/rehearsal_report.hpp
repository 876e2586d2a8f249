#pragma once

// What a worker says while it rehearses a model's start-up.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/protocol/record.hpp"

namespace archreg {

enum class Stage : std::uint8_t { config, tokenizer, build, weights };
inline constexpr std::array all_stages{Stage::config, Stage::tokenizer, Stage::build,
                                       Stage::weights};
std::string_view name_of(Stage stage);
std::optional<Stage> stage_named(std::string_view name);

// These are in rising order of severity. A stage that is entered twice has the worse state.
enum class StageState : std::uint8_t { passed, warned, skipped, not_judged, failed };
std::string_view name_of(StageState state);

struct StageOutcome {
  StageState state = StageState::passed;
  std::string reason;  // This says why it was skipped or not judged.
  bool needs_device = false;
  bool is_waived = false;       // It was skipped because the launch does without it.
  bool is_interrupted = false;  // It was not judged because of trouble that may pass.

  bool blames_model() const { return state == StageState::failed || state == StageState::warned; }
};

struct TensorFault {
  // `refused` is the tensor that the loader had in hand, where no more is known.
  enum class Kind : std::uint8_t { unloaded, unexpected, misshapen, refused };
  Kind kind = Kind::refused;
  std::string name;
  std::string found;  // The shapes are written as "[64, 32]", and are empty if unknown.
  std::string expected;
  std::string part;  // The draft model or adapter that it is in; empty for the model itself.
};

// Each figure is for one device. One that the engine does not tell is absent.
struct MemoryNeed {
  std::optional<std::uint64_t> weights_bytes;
  std::optional<std::uint64_t> kv_bytes_per_token;
  std::optional<std::uint64_t> kv_bytes;  // For one sequence of `context_length`.
  std::optional<std::uint64_t> context_length;
  std::optional<std::uint64_t> devices;

  // This is the KV cache of one whole sequence, or 0 if it is not known.
  std::uint64_t cache_bytes() const;
};

inline constexpr std::array memory_figures{
    std::pair{+"weights_bytes", &MemoryNeed::weights_bytes},
    std::pair{+"kv_bytes_per_token", &MemoryNeed::kv_bytes_per_token},
    std::pair{+"kv_bytes", &MemoryNeed::kv_bytes},
    std::pair{+"context_length", &MemoryNeed::context_length},
    std::pair{+"devices", &MemoryNeed::devices}};

// The GPU that was described to the engine. The name is empty if none was.
struct DescribedGpu {
  std::string name;
  std::uint64_t memory_bytes = 0;
  bool is_assumed = false;  // Nobody asked for it, and this host has none.
};

struct RehearsalReport {
  std::map<Stage, StageOutcome> stages;
  std::vector<Stage> running;  // The innermost is last.
  MemoryNeed memory;
  DescribedGpu gpu;
  std::uint64_t loaded_parameters = 0;
  std::uint64_t all_parameters = 0;
  std::vector<TensorFault> tensors;

  std::string architecture;  // What the engine took the model for.
  // The rest is context for a refusal.
  std::string file;      // The engine was reading this.
  std::string part;      // This draft model or adapter was being judged.
  std::string argument;  // This is at fault,
  std::string values;    // and these would do in its place.

  // Gives false if the record is not about a rehearsal. Throws MalformedRecord.
  bool add(const Record& record);

  std::vector<TensorFault> tensors_in(const std::string& owner) const;

  std::optional<Stage> current_stage() const {
    return running.empty() ? std::nullopt : std::optional(running.back());
  }
};

}  // namespace archreg
