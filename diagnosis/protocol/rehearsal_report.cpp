#include "diagnosis/protocol/rehearsal_report.hpp"

#include <fmt/format.h>

#include "support/byte_size.hpp"

namespace archreg {
namespace {

constexpr std::array stage_names{"config", "tokenizer", "build", "weights", "memory", "serving"};
constexpr std::array shortage_names{"weights", "batch", "sequence", "state_blocks",
                                    "cache",   "share", "host"};
constexpr std::array state_names{"passed", "warned", "skipped", "not_judged", "failed"};
constexpr std::size_t deepest_stage = 64;

// A figure this large is no real one, and leaves room for the sums and products that follow.
constexpr std::uint64_t largest_figure = 1ULL << 60;

std::uint64_t figure_in(const Record& record, std::size_t index) {
  const auto figure = parse_number<std::uint64_t>(record.field(index));
  if (!figure || *figure > largest_figure) throw MalformedRecord("a figure is not a count");
  return *figure;
}

std::int64_t signed_figure_in(const Record& record, std::size_t index) {
  constexpr auto largest = static_cast<std::int64_t>(largest_figure);
  const auto figure = parse_number<std::int64_t>(record.field(index));
  if (!figure || *figure > largest || *figure < -largest)
    throw MalformedRecord("a figure is not a number of bytes");
  return *figure;
}

// The member of `owner` that `name` stands for.
template <typename Owner, typename Member, std::size_t count>
Member& member_named(const std::string& name, Owner& owner,
                     const std::array<std::pair<const char*, Member Owner::*>, count>& members) {
  for (const auto& [known, member] : members) {
    if (name == known) return owner.*member;
  }
  throw MalformedRecord("'" + name.substr(0, 64) + "' is nothing that a rehearsal reports");
}

void keep_worst(Stage stage, StageOutcome outcome, RehearsalReport& report) {
  const auto [held, is_new] = report.stages.emplace(stage, outcome);
  if (is_new) return;
  StageOutcome& worst = held->second;
  const bool was_interrupted = worst.is_interrupted || outcome.is_interrupted;
  if (outcome.state > worst.state ||
      (outcome.state == worst.state && (worst.is_waived || worst.is_too_close))) {
    worst = std::move(outcome);
  }
  worst.is_interrupted = was_interrupted;
}

void add_stage(const Record& record, RehearsalReport& report) {
  const auto stage = stage_named(record.field(1));
  const std::string& word = record.field(2);
  if (!stage ||
      !has({"running", "passed", "skipped", "waived", "not_judged", "needs_device", "interrupted"},
           word)) {
    throw MalformedRecord("a stage or its state is unknown");
  }
  if (word == "running") {
    if (report.running.size() == deepest_stage) report.running.erase(report.running.begin());
    return report.running.push_back(*stage);
  }
  StageOutcome outcome{.reason = record.size() > 3 ? record.field(3).substr(0, 1000) : "",
                       .needs_device = word == "needs_device",
                       .is_waived = word == "waived",
                       .is_interrupted = word == "interrupted"};
  if (word != "passed") {
    outcome.state =
        word == "skipped" || outcome.is_waived ? StageState::skipped : StageState::not_judged;
  } else if (report.current_stage() == stage) {
    report.running.pop_back();
  }
  keep_worst(*stage, std::move(outcome), report);
}

void add_close_call(const Record& record, RehearsalReport& report) {
  const CloseCall call{figure_in(record, 1), signed_figure_in(record, 2), figure_in(record, 3)};
  report.close_call = call;
  const std::string reason = fmt::format(
      "it needs {} and has {}, which may be off by {}", byte_size_text(call.needed_bytes),
      signed_byte_size_text(call.available_bytes), byte_size_text(call.error_bytes));
  keep_worst(Stage::memory,
             {.state = StageState::not_judged, .reason = reason, .is_too_close = true}, report);
}

std::optional<Shortage> shortage_named(const std::string& name) {
  if (name.empty()) return std::nullopt;
  const auto* found = std::ranges::find(shortage_names, name);
  if (found == shortage_names.end())
    throw MalformedRecord("'" + name.substr(0, 64) + "' is no kind of shortage");
  return static_cast<Shortage>(found - shortage_names.begin());
}

void add_tensor(const Record& record, RehearsalReport& report) {
  constexpr std::array kinds{"unloaded", "unexpected", "misshapen", "refused", "ignored"};
  const auto* kind = std::ranges::find(kinds, record.field(1));
  if (kind == kinds.end()) throw MalformedRecord("a tensor's fault is unknown");
  const auto text = [&](std::size_t index) {
    return index < record.size() ? record.field(index).substr(0, longest_name) : "";
  };
  report.tensors.push_back({static_cast<TensorFault::Kind>(kind - kinds.begin()), text(2), text(3),
                            text(4), report.part.substr(0, longest_name),
                            report.base.substr(0, longest_name)});
}

// Gives false if the fact is no lead.
bool add_lead(const Record& record, Leads& leads) {
  constexpr std::size_t most_leads = 4096;
  constexpr std::size_t longest_lead = 8192;
  constexpr std::array lists{
      std::pair{+"option", &Leads::options}, std::pair{+"try", &Leads::tries},
      std::pair{+"resort", &Leads::resorts}, std::pair{+"saving", &Leads::savings}};
  for (const auto& [name, member] : lists) {
    if (record.field(1) != name) continue;
    Strings& list = leads.*member;
    const std::string& text = record.field(2);
    if (text.empty()) list.clear();
    if (!text.empty() && text.size() <= longest_lead && list.size() < most_leads)
      list.push_back(text);
    return true;
  }
  return false;
}

}  // namespace

std::string_view name_of(Stage stage) { return stage_names.at(static_cast<std::size_t>(stage)); }

std::string_view name_of(StageState state) {
  return state_names.at(static_cast<std::size_t>(state));
}

std::string_view name_of(Shortage shortage) {
  return shortage_names.at(static_cast<std::size_t>(shortage));
}

std::optional<Stage> stage_named(std::string_view name) {
  const auto* found = std::ranges::find(stage_names, name);
  if (found == stage_names.end()) return std::nullopt;
  return static_cast<Stage>(found - stage_names.begin());
}

std::uint64_t MemoryNeed::cache_bytes() const {
  const std::uint64_t tokens = context_length.value_or(0);
  const std::uint64_t most_per_token = largest_figure / std::max<std::uint64_t>(tokens, 1);
  return kv_bytes.value_or(std::min(kv_bytes_per_token.value_or(0), most_per_token) * tokens);
}

std::vector<TensorFault> RehearsalReport::tensors_in(const std::string& owner) const {
  std::vector<TensorFault> own;
  std::ranges::copy_if(tensors, std::back_inserter(own), [&](const TensorFault& fault) {
    return fault.part == std::string_view(owner).substr(0, longest_name);
  });
  return own;
}

bool RehearsalReport::add(const Record& record) {
  static constexpr std::array facts{std::pair{+"architecture", &RehearsalReport::architecture},
                                    std::pair{+"file", &RehearsalReport::file},
                                    std::pair{+"part", &RehearsalReport::part},
                                    std::pair{+"base", &RehearsalReport::base},
                                    std::pair{+"argument", &RehearsalReport::argument},
                                    std::pair{+"values", &RehearsalReport::values}};
  const std::string& kind = record.kind();
  if (kind == "stage") {
    add_stage(record, *this);
  } else if (kind == "tensor") {
    add_tensor(record, *this);
  } else if (kind == "memory" && record.field(1) == "kv_available_bytes") {
    memory.kv_available_bytes = signed_figure_in(record, 2);
  } else if (kind == "memory") {
    member_named(record.field(1), memory, memory_figures) = figure_in(record, 2);
  } else if (kind == "serving") {
    serving.add(record);
  } else if (kind == "too_close") {
    add_close_call(record, *this);
  } else if (kind == "fact" && record.field(1) == "shortage") {
    shortage = shortage_named(record.field(2));
  } else if (kind == "fact") {
    if (add_lead(record, leads)) return true;
    member_named(record.field(1), *this, facts) = record.message(2);
    if (!file.empty()) opened_files.insert(file);
  } else if (kind == "device") {
    gpu = {record.name(1), figure_in(record, 2), record.field(3) == "assumed"};
  } else if (kind == "parameters") {
    loaded_parameters = figure_in(record, 1);
    all_parameters = figure_in(record, 2);
  } else {
    return false;
  }
  return true;
}

}  // namespace archreg
