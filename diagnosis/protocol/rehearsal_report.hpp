#pragma once

// What a worker says while it rehearses a model's start-up.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/protocol/serving_report.hpp"

namespace archreg {

enum class Stage : std::uint8_t { config, tokenizer, build, weights, memory, serving };
inline constexpr std::array all_stages{Stage::config,  Stage::tokenizer, Stage::build,
                                       Stage::weights, Stage::memory,    Stage::serving};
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
  bool is_too_close = false;    // It was not judged because the figures are within their error.
  bool is_absent = false;       // The engine has no such stage. Its state is then `passed`.

  bool blames_model() const { return state == StageState::failed || state == StageState::warned; }
};

struct TensorFault {
  // `refused` is the tensor that the loader had in hand, where no more is known. An adapter's
  // tensor is `ignored` if the engine loads it and applies it to nothing.
  enum class Kind : std::uint8_t { unloaded, unexpected, misshapen, refused, ignored };
  Kind kind = Kind::refused;
  std::string name;
  std::string found;  // The shapes are written as "[64, 32]", and are empty if unknown.
  std::string expected;
  std::string part;  // The draft model or adapter that it is in; empty for the model itself.
  std::string base;  // The model that this adapter says it was made for.
};

// Each figure is for one device. One that the engine does not tell is absent.
struct MemoryNeed {
  std::optional<std::uint64_t> weights_bytes;
  std::optional<std::uint64_t> kv_bytes_per_token;
  std::optional<std::uint64_t> kv_bytes;  // For one sequence of `context_length`.
  std::optional<std::uint64_t> context_length;
  std::optional<std::uint64_t> model_context_length;  // The longest that the model was made for.
  std::optional<std::uint64_t> devices;               // The launch uses so many,
  std::optional<std::uint64_t> device_count;          // of so many that there are.

  std::optional<std::uint64_t> device_bytes;      // The total, as the engine sees it,
  std::optional<std::uint64_t> usable_bytes;      // and the share that it may use.
  std::optional<std::uint64_t> activation_bytes;  // The peak of the dummy batch.
  std::optional<std::uint64_t> runtime_bytes;     // What no rehearsal can see.
  std::optional<std::int64_t> kv_available_bytes;
  std::optional<std::uint64_t> kv_tokens;
  std::optional<std::uint64_t> max_context_length;
  std::optional<std::uint64_t> error_bytes;      // How far the room for the cache may be off.
  std::optional<std::uint64_t> needed_bytes;     // All that the device would have to hold.
  std::optional<std::uint64_t> host_free_bytes;  // This much main memory must be free at the start,
  std::optional<std::uint64_t> shared_memory_bytes;  // and this much of /dev/shm.

  // For an engine that starts with a cache of any size, whose adapter proposes changes to enlarge
  // it: the best that those can make of `usable_bytes` and `kv_bytes`.
  std::optional<std::uint64_t> most_usable_bytes;
  std::optional<std::uint64_t> least_kv_bytes;

  // For an engine with no memory stage: the KV cache of one whole sequence, or 0 if it is not
  // known.
  std::uint64_t cache_bytes() const;
  bool operator==(const MemoryNeed&) const = default;
};

// All but kv_available_bytes, which alone may be negative.
inline constexpr std::array memory_figures{
    std::pair{+"weights_bytes", &MemoryNeed::weights_bytes},
    std::pair{+"kv_bytes_per_token", &MemoryNeed::kv_bytes_per_token},
    std::pair{+"kv_bytes", &MemoryNeed::kv_bytes},
    std::pair{+"context_length", &MemoryNeed::context_length},
    std::pair{+"model_context_length", &MemoryNeed::model_context_length},
    std::pair{+"devices", &MemoryNeed::devices},
    std::pair{+"device_count", &MemoryNeed::device_count},
    std::pair{+"device_bytes", &MemoryNeed::device_bytes},
    std::pair{+"usable_bytes", &MemoryNeed::usable_bytes},
    std::pair{+"activation_bytes", &MemoryNeed::activation_bytes},
    std::pair{+"runtime_bytes", &MemoryNeed::runtime_bytes},
    std::pair{+"kv_tokens", &MemoryNeed::kv_tokens},
    std::pair{+"max_context_length", &MemoryNeed::max_context_length},
    std::pair{+"error_bytes", &MemoryNeed::error_bytes},
    std::pair{+"needed_bytes", &MemoryNeed::needed_bytes},
    std::pair{+"host_free_bytes", &MemoryNeed::host_free_bytes},
    std::pair{+"shared_memory_bytes", &MemoryNeed::shared_memory_bytes},
    std::pair{+"most_usable_bytes", &MemoryNeed::most_usable_bytes},
    std::pair{+"least_kv_bytes", &MemoryNeed::least_kv_bytes}};

// What an engine found no room for. docs/adapters.md describes each.
enum class Shortage : std::uint8_t { weights, batch, sequence, state_blocks, cache, share, host };
std::string_view name_of(Shortage shortage);

// What a launch needs and what it has, where the two differ by less than the error.
struct CloseCall {
  std::uint64_t needed_bytes = 0;
  std::int64_t available_bytes = 0;
  std::uint64_t error_bytes = 0;
};

// The GPU that was described to the engine. The name is empty if none was.
struct DescribedGpu {
  std::string name;
  std::uint64_t memory_bytes = 0;
  bool is_assumed = false;  // Nobody asked for it, and this host has none.
};

// What an adapter gives the search for a fix. docs/adapters.md has the forms.
struct Leads {
  Strings options;  // Those of the engine's parser.
  Strings tries;    // These changes may cure the fault. The best is first.
  Strings resorts;  // So may these, at a high cost.
  Strings savings;  // These are only for a want of memory, which may show after the rehearsal.
};

struct RehearsalReport {
  std::map<Stage, StageOutcome> stages;
  std::vector<Stage> running;  // The innermost is last.
  MemoryNeed memory;
  std::optional<CloseCall> close_call;
  DescribedGpu gpu;
  std::uint64_t loaded_parameters = 0;
  std::uint64_t all_parameters = 0;
  std::vector<TensorFault> tensors;
  ServingReport serving;
  Leads leads;

  std::string architecture;            // What the engine took the model for.
  std::set<std::string> opened_files;  // Each that `file` has been.
  // The rest is context for a refusal.
  std::string file;      // The engine was reading this.
  std::string part;      // This draft model or adapter was being judged.
  std::string base;      // The adapter says that it was made for this model.
  std::string argument;  // This is at fault,
  std::string values;    // and these would do in its place.
  std::optional<Shortage> shortage;

  // Gives false if the record is not about a rehearsal. Throws MalformedRecord.
  bool add(const Record& record);

  std::vector<TensorFault> tensors_in(const std::string& owner) const;

  std::optional<Stage> current_stage() const {
    return running.empty() ? std::nullopt : std::optional(running.back());
  }
};

}  // namespace archreg
