#include "diagnosis/shortage.hpp"

#include <fmt/format.h>

#include <utility>

#include "support/byte_size.hpp"

namespace archreg {
namespace {

using Bytes = std::optional<std::uint64_t>;

Bytes first_known(Bytes first, Bytes second) { return first ? first : second; }

Bytes whole_device(const RehearsalReport& report) {
  if (report.memory.device_bytes || report.gpu.name.empty()) return report.memory.device_bytes;
  return report.gpu.memory_bytes;
}

// The two sides of a refusal, for one device.
struct Balance {
  Bytes needed;
  Bytes budget;

  bool is_short() const { return needed && budget && *needed > *budget; }
};

Bytes needed_with_sequence(const MemoryNeed& memory, Bytes usable) {
  if (!usable || !memory.kv_available_bytes || !memory.kv_bytes) return std::nullopt;
  const auto sum =
      static_cast<std::int64_t>(*usable + *memory.kv_bytes) - *memory.kv_available_bytes;
  return static_cast<std::uint64_t>(std::max<std::int64_t>(sum, 0));
}

Balance balance_of(std::optional<Shortage> shortage, const RehearsalReport& report) {
  const MemoryNeed& memory = report.memory;
  const Bytes usable = first_known(memory.usable_bytes, whole_device(report));
  // What the launch sizes for itself is not bound by the engine's share.
  if (shortage == Shortage::cache)
    return {memory.needed_bytes, first_known(whole_device(report), usable)};
  if (shortage == Shortage::share)
    return {first_known(memory.needed_bytes, memory.usable_bytes), whole_device(report)};
  if (shortage == Shortage::host)
    return {first_known(memory.host_free_bytes, memory.needed_bytes),
            report.gpu.name.empty() ? memory.device_bytes : std::nullopt};
  if (memory.needed_bytes || shortage == Shortage::state_blocks)
    return {memory.needed_bytes, usable};
  if (!shortage || shortage == Shortage::sequence)
    return {needed_with_sequence(memory, usable), usable};
  if (!memory.weights_bytes) return {std::nullopt, usable};
  const Balance alone{memory.weights_bytes, usable};
  if (shortage == Shortage::weights && alone.is_short()) return alone;
  const std::uint64_t batch = shortage == Shortage::batch ? memory.activation_bytes.value_or(0) : 0;
  return {*memory.weights_bytes + batch + memory.runtime_bytes.value_or(0), usable};
}

// "7.9 GiB of one H100 is usable"
std::string budget_clause(std::uint64_t budget, const RehearsalReport& report) {
  const std::string device = report.gpu.name.empty() ? "" : "one " + report.gpu.name;
  if (!device.empty() && whole_device(report) == budget)
    return fmt::format("{} has {}", device, byte_size_text(budget));
  return fmt::format("{}{} is usable", byte_size_text(budget),
                     device.empty() ? "" : " of " + device);
}

std::string room_text(const MemoryNeed& memory) {
  const std::int64_t room = memory.kv_available_bytes.value_or(0);
  if (room == 0) return "nothing is left";
  const std::string error = memory.error_bytes.value_or(0) > 0
                                ? fmt::format(" (within {})", byte_size_text(*memory.error_bytes))
                                : "";
  if (room > 0) return fmt::format("{}{} is left", signed_byte_size_text(room), error);
  return fmt::format("memory is {}{} short without it", signed_byte_size_text(-room), error);
}

std::string sequence_sentence(const MemoryNeed& memory) {
  if (!memory.kv_bytes || !memory.kv_available_bytes ||
      std::cmp_less_equal(*memory.kv_bytes, *memory.kv_available_bytes)) {
    return "";
  }
  return fmt::format("One request{} needs {} of KV cache, and {}.",
                     memory.context_length
                         ? fmt::format(" of {} tokens", with_commas(*memory.context_length))
                         : "",
                     byte_size_text(*memory.kv_bytes), room_text(memory));
}

// Empty if the figures do not show the shortage.
std::string sentence_from_figures(Shortage shortage, const RehearsalReport& report) {
  const MemoryNeed& memory = report.memory;
  if (shortage == Shortage::sequence) return sequence_sentence(memory);
  const Balance balance = balance_of(shortage, report);
  if (!balance.is_short() || shortage == Shortage::state_blocks) return "";
  const std::string needed = byte_size_text(balance.needed.value_or(0));
  const std::string budget = budget_clause(balance.budget.value_or(0), report);
  const char* each = memory.devices.value_or(1) > 1 ? " on each device" : "";
  const std::string weights =
      memory.weights_bytes ? fmt::format(" ({})", byte_size_text(*memory.weights_bytes)) : "";
  switch (shortage) {
    case Shortage::weights:
      if (balance.needed == memory.weights_bytes)
        return fmt::format("The weights take {}{}, but {}.", needed, each, budget);
      return fmt::format("Loading the weights{} takes {}{}, but {}.", weights, needed, each,
                         budget);
    case Shortage::batch:
      return fmt::format("The weights{} fit, but running a batch takes {}{} in all, and {}.",
                         weights, needed, each, budget);
    case Shortage::cache:
      return fmt::format("With the KV cache that the launch asks for, it needs {}{}, but {}.",
                         needed, each, budget);
    case Shortage::share:
      return fmt::format("The launch needs {}{} for its share, but {}.", needed, each, budget);
    default:
      return fmt::format("It needs {} of main memory, but the host has {}.", needed,
                         byte_size_text(balance.budget.value_or(0)));
  }
}

struct ShortageWords {
  const char* statement;
  const char* own_way;    // An adapter's advice takes the place of this,
  const char* other_way;  // and this follows either.
};

constexpr const char* more_devices = "use more or larger devices";

ShortageWords words_for(Shortage shortage) {
  constexpr std::array words{
      ShortageWords{"The weights do not fit", "Use a smaller quantisation", more_devices},
      ShortageWords{"The weights fit, but a batch does not", "Make the batches smaller",
                    more_devices},
      ShortageWords{"The KV cache has no room for one request", "Use a shorter context",
                    more_devices},
      ShortageWords{"The cache has too few blocks for the model's state",
                    "Allow fewer requests at once", more_devices},
      ShortageWords{"The KV cache that the launch asks for does not fit", "Ask for a smaller cache",
                    more_devices},
      ShortageWords{"The share of the device that the launch asks for is not free",
                    "Ask for a smaller share", "free the device"},
      ShortageWords{"Too little main memory is free", "Have the engine take less",
                    "free some of the host's memory"}};
  return words.at(static_cast<std::size_t>(shortage));
}

// What the adapter knows would do, or else `usual`.
std::string advice_in(const RehearsalReport& report, const std::string& usual) {
  if (report.argument.empty()) return usual;
  if (report.values.empty()) return "Change " + report.argument;
  if (contains_any(report.argument, {" ", "="}))
    return fmt::format("In the place of {}, use {}", report.argument, report.values);
  return fmt::format("Set {} to {}", report.argument, report.values);
}

std::string remedy_for(Shortage shortage, const RehearsalReport& report) {
  const MemoryNeed& memory = report.memory;
  const ShortageWords words = words_for(shortage);
  std::string usual = words.own_way;
  // No context is short enough for a cache that has no room at all.
  if (shortage == Shortage::sequence && memory.kv_available_bytes.value_or(1) <= 0)
    usual = words_for(Shortage::weights).own_way;
  // The launch has made its cache smaller than the device requires, so no other device helps.
  if (shortage == Shortage::sequence && memory.needed_bytes &&
      !balance_of(shortage, report).is_short()) {
    return advice_in(report, usual) + ".";
  }
  return fmt::format("{}, or {}.", advice_in(report, usual), words.other_way);
}

// A need that is within the budget is not what the engine refused.
void add_balance(const Balance& balance, Values& facts) {
  if (balance.needed && (balance.is_short() || !balance.budget))
    facts["needed_bytes"] = static_cast<std::int64_t>(*balance.needed);
  if (balance.budget) facts["budget_bytes"] = static_cast<std::int64_t>(*balance.budget);
}

void add_advice(const RehearsalReport& report, Diagnosis& diagnosis) {
  if (diagnosis.culprit.empty()) diagnosis.culprit = report.argument;
  if (!report.values.empty()) diagnosis.facts["values"] = report.values;
}

}  // namespace

Diagnosis tell_shortage(Shortage shortage, const RehearsalReport& report,
                        const std::string& message) {
  Diagnosis diagnosis{.cause = Cause::too_large,
                      .summary = sentence_from_figures(shortage, report),
                      .remedy = remedy_for(shortage, report),
                      .facts = {{"shortage", std::string(name_of(shortage))}}};
  if (diagnosis.summary.empty()) {
    diagnosis.summary = words_for(shortage).statement + (message.empty() ? "." : ": " + message);
  }
  add_balance(balance_of(shortage, report), diagnosis.facts);
  add_advice(report, diagnosis);
  return diagnosis;
}

void add_memory_figures(const RehearsalReport& report, Diagnosis& diagnosis) {
  add_balance(balance_of(std::nullopt, report), diagnosis.facts);
  add_advice(report, diagnosis);
  if (diagnosis.remedy.empty() || !report.values.empty()) {
    const std::string usual = "Have the launch take less memory";
    diagnosis.remedy = fmt::format("{}, or {}.", advice_in(report, usual), more_devices);
  }
}

Diagnosis tell_host_shortage(std::uint64_t needed_bytes, std::uint64_t free_bytes, bool is_budget) {
  Diagnosis diagnosis{
      .cause = Cause::too_large,
      .summary = fmt::format(
          "It needs {} of main memory to be free, but {} {}.", byte_size_text(needed_bytes),
          is_budget ? "the budget is" : "this host has", byte_size_text(free_bytes)),
      .remedy = is_budget
                    ? "Have the engine take less, or use a host with more memory."
                    : "Have the engine take less, or free some of the host's memory. To judge "
                      "for another host, give --memory-budget.",
      .facts = {{"shortage", std::string(name_of(Shortage::host))},
                {"stage", std::string(name_of(Stage::memory))}}};
  add_balance({needed_bytes, free_bytes}, diagnosis.facts);
  return diagnosis;
}

Diagnosis tell_shared_memory_shortage(std::uint64_t needed_bytes, std::uint64_t free_bytes,
                                      bool is_given) {
  constexpr std::uint64_t mebibyte = 1 << 20;
  // The need is rounded up, since a size that only looks equal is too small.
  Diagnosis diagnosis{
      .cause = Cause::too_large,
      .culprit = "/dev/shm",
      .summary = fmt::format("It needs {} MiB free in /dev/shm, which {} {} MiB.",
                             (needed_bytes + mebibyte - 1) / mebibyte,
                             is_given ? "is to have" : "has", free_bytes / mebibyte),
      .remedy =
          "Enlarge it, with docker's --shm-size or --ipc=host, or an emptyDir whose medium is "
          "Memory.",
      .facts = {{"shortage", std::string("shared_memory")},
                {"stage", std::string(name_of(Stage::memory))}}};
  if (!is_given) diagnosis.remedy += " To judge for another container, give archreg --shm-size.";
  add_balance({needed_bytes, free_bytes}, diagnosis.facts);
  return diagnosis;
}

Diagnosis tell_close_call(const CloseCall& call, const RehearsalReport& report) {
  Diagnosis diagnosis{
      .cause = Cause::not_judged,
      .summary =
          fmt::format("It is too close to call: {}.", report.stages.at(Stage::memory).reason),
      .remedy = advice_in(report, "Leave more room, with a shorter context or smaller batches") +
                fmt::format(", or {}. To try it as it is, give --allow not-judged.", more_devices),
      .facts = {{"stages_not_judged", Strings{std::string(name_of(Stage::memory))}},
                {"needed_bytes", static_cast<std::int64_t>(call.needed_bytes)},
                {"available_bytes", call.available_bytes},
                {"error_bytes", static_cast<std::int64_t>(call.error_bytes)}}};
  add_advice(report, diagnosis);
  return diagnosis;
}

}  // namespace archreg
