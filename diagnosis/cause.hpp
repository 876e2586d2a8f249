#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace archreg {

// These are in order of precedence: an answer has the first status that any plugin gives.
enum class Status { supported, failed, undetermined, unsupported };

constexpr std::string_view name_of(Status status) {
  return std::array{"supported", "failed", "undetermined",
                    "unsupported"}[static_cast<std::size_t>(status)];
}

// How long a failure may be served from the cache. An accident comes from outside, and says little
// about the next try.
enum class Caching { usual, accident };

// Whether running again without suspects is likely to find a deeper cause. An engine that starts
// slowly is not run again where the evidence already settles the matter.
enum class Experimenting { can_help, settled };

// Every cause: its name, the status that it gives, the two policies above, and its section in
// docs/causes.md. The names are public, so none is ever changed or removed.
#define ARCHREG_CAUSES(ROW)                                                           \
  ROW(unknown, failed, usual, can_help, "The plugin and the question")                \
  ROW(preload, failed, usual, can_help, "The environment")                            \
  ROW(shadowed_library, failed, usual, can_help, "The environment")                   \
  ROW(environment, failed, usual, can_help, "The environment")                        \
  ROW(fips_blocked, failed, usual, settled, "The environment")                        \
  ROW(debugger, failed, usual, can_help, "The environment")                           \
  ROW(missing_file, failed, usual, settled, "The environment")                        \
  ROW(address_in_use, failed, accident, settled, "The environment")                   \
  ROW(missing_library, failed, usual, settled, "The loader")                          \
  ROW(missing_symbol, failed, usual, can_help, "The loader")                          \
  ROW(symbol_version, failed, usual, can_help, "The loader")                          \
  ROW(invalid_binary, failed, usual, can_help, "The loader")                          \
  ROW(crash, failed, usual, can_help, "The process")                                  \
  ROW(illegal_instruction, failed, usual, can_help, "The process")                    \
  ROW(out_of_memory, failed, usual, can_help, "The process")                          \
  ROW(killed, failed, accident, can_help, "The process")                              \
  ROW(timeout, failed, usual, can_help, "The process")                                \
  ROW(exited, failed, usual, can_help, "The process")                                 \
  ROW(stalled, failed, accident, settled, "A launch")                                 \
  ROW(gpu_fault, failed, accident, settled, "A launch")                               \
  ROW(kernel_failure, failed, usual, settled, "A launch")                             \
  ROW(distributed_start, failed, accident, settled, "A launch")                       \
  ROW(engine_error, failed, usual, can_help, "A launch")                              \
  ROW(missing_module, failed, usual, settled, "Python")                               \
  ROW(version_conflict, failed, usual, settled, "Python")                             \
  ROW(shadowed_module, failed, usual, can_help, "Python")                             \
  ROW(python_error, failed, usual, can_help, "Python")                                \
  ROW(incomplete_model, failed, usual, settled, "The model")                          \
  ROW(invalid_model, failed, usual, settled, "The model")                             \
  ROW(wrong_artifact, unsupported, usual, settled, "The model")                       \
  ROW(other_format, unsupported, usual, settled, "The model")                         \
  ROW(remote_code, undetermined, usual, settled, "The model")                         \
  ROW(weights_mismatch, failed, usual, can_help, "The model")                         \
  ROW(invalid_config, failed, usual, can_help, "The model")                           \
  ROW(invalid_tokenizer, failed, usual, can_help, "The model")                        \
  ROW(invalid_template, failed, usual, settled, "The model")                          \
  ROW(tokenizer_mismatch, failed, usual, settled, "The model")                        \
  ROW(corrupt_weights, failed, usual, settled, "The model")                           \
  ROW(invalid_argument, failed, usual, settled, "The model")                          \
  ROW(unsupported_feature, unsupported, usual, settled, "The model")                  \
  ROW(unknown_architecture, failed, usual, settled, "The model")                      \
  ROW(too_large, unsupported, usual, settled, "The model")                            \
  ROW(no_device, undetermined, usual, settled, "The model")                           \
  ROW(not_judged, undetermined, usual, settled, "The model")                          \
  ROW(control_failed, undetermined, usual, settled, "The plugin and the question")    \
  ROW(plugin_error, failed, usual, can_help, "The plugin and the question")           \
  ROW(declined, unsupported, usual, settled, "The plugin and the question")           \
  ROW(removed, unsupported, usual, settled, "The plugin and the question")            \
  ROW(abi_mismatch, failed, usual, settled, "The plugin and the question")            \
  ROW(not_a_plugin, unsupported, usual, settled, "The plugin and the question")       \
  ROW(missing_capability, unsupported, usual, settled, "The plugin and the question") \
  ROW(no_plugins, undetermined, usual, settled, "The plugin and the question")        \
  ROW(unreadable_folder, undetermined, accident, settled, "The plugin and the question")

// The causes in this section lie in a model or its launch, and not in the engine or its host.
inline constexpr std::string_view model_section = "The model";

#define ARCHREG_CAUSE_NAME(name, ...) name,
enum class Cause { ARCHREG_CAUSES(ARCHREG_CAUSE_NAME) };
#undef ARCHREG_CAUSE_NAME

struct CauseRow {
  Cause cause;
  std::string_view name;
  Status status;
  Caching caching;
  Experimenting experimenting;
  std::string_view section;
};

#define ARCHREG_CAUSE_ROW(name, status, caching, experimenting, section)                       \
  CauseRow{Cause::name, #name, Status::status, Caching::caching, Experimenting::experimenting, \
           section},
inline constexpr std::array cause_table{ARCHREG_CAUSES(ARCHREG_CAUSE_ROW)};
#undef ARCHREG_CAUSE_ROW

constexpr const CauseRow& row_of(Cause cause) {
  return cause_table.at(static_cast<std::size_t>(cause));
}

constexpr std::string_view name_of(Cause cause) { return row_of(cause).name; }

// A deadline, a limit on memory or a signal from outside ended it, so the next try may go
// otherwise.
constexpr bool is_passing_trouble(Cause cause) {
  return cause == Cause::timeout || cause == Cause::out_of_memory || cause == Cause::killed;
}

// A document from a later archreg may name a cause that this one does not have.
constexpr std::optional<Cause> cause_named(std::string_view name) {
  const auto* row = std::ranges::find(cause_table, name, &CauseRow::name);
  return row != cause_table.end() ? std::optional(row->cause) : std::nullopt;
}

}  // namespace archreg
