#include "inspector/protocol/report.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <set>

#include "inspector/process/memory_map.hpp"
#include "inspector/protocol/value_json.hpp"
#include "support/error.hpp"
#include "support/json.hpp"

namespace archreg {
namespace {

constexpr std::array phase_names{"start", "load", "describe", "exit"};
constexpr std::size_t longest_value = 64 << 10;
constexpr std::size_t most_capabilities = 1024;
constexpr std::size_t longest_message = 8 << 10;

struct Malformed : Error {
  using Error::Error;
};

Strings split_record(std::string_view line) {
  Strings fields(1);
  for (std::size_t i = 0; i < line.size(); ++i) {
    char byte = line[i];
    if (byte == '\t') {
      if (fields.size() == 16) throw Malformed("a record has too many fields");
      fields.emplace_back();
      continue;
    }
    if (byte == '\\' && i + 1 < line.size()) {
      byte = line[++i];
      if (byte == 't') byte = '\t';
      if (byte == 'n') byte = '\n';
    }
    fields.back() += byte;
  }
  return fields;
}

std::string checked_name(const std::string& name) {
  if (is_valid_name(name)) return name;
  throw Malformed(fmt::format("'{}' is not a name of 1 to {} bytes without control characters",
                              name.substr(0, 64), longest_name));
}

class Parser {
 public:
  void add(std::string_view line) {
    fields_ = split_record(line);
    if (!add_result() && !add_dependency() && !add_last_words() && !add_python()) {
      throw Malformed(fmt::format("'{}' is not a record of the protocol", line.substr(0, 64)));
    }
  }

  Report finish(Ending& ending) {
    if (own_fault_ && !ending.fault && ending.signal == own_fault_->signal) {
      const MemoryMap map(own_map_);
      ending.fault = own_fault_;
      ending.mapped = map.code_files();
      if (is_crash_signal(own_fault_->signal)) {
        for (const std::uint64_t address : own_frames_) {
          ending.backtrace.push_back(map.locate(address));
        }
      }
    }

    return std::move(report);
  }

  Report report;

 private:
  const std::string& field(std::size_t index) const {
    if (index >= fields_.size()) throw Malformed("a record lacks a field");
    return fields_[index];
  }
  std::string message(std::size_t index) const { return field(index).substr(0, longest_message); }
  std::uint64_t hexadecimal(std::size_t index) const {
    return parse_number<std::uint64_t>(field(index), 16).value_or(0);
  }

  bool add_result() {
    const std::string& kind = field(0);
    if (kind == "phase") {
      enter_phase();
    } else if (kind == "architecture") {
      add_architecture();
    } else if (kind == "architecture_error") {
      add_architecture();
      report.architecture_errors[field(1)] = message(2);
    } else if (kind == "capability") {
      add_capability();
    } else if (kind == "format") {
      if (report.formats.size() < 64) add_once(report.formats, checked_name(field(1)));
    } else if (kind == "version") {
      report.version = field(1).substr(0, longest_name);
    } else if (kind == "load_error") {
      report.load_error = message(1);
    } else if (kind == "error") {
      report.error = message(1);
    } else if (kind == "declined") {
      report.declined = message(1);
    } else if (kind == "foreign_abi") {
      report.foreign_abi = message(1);
    } else if (kind == "no_entry") {
      report.has_no_entry = true;
    } else {
      return kind == "progress" || kind == "overdue";
    }
    return true;
  }

  bool add_dependency() {
    const std::string& kind = field(0);
    if (kind == "started_with") {
      report.started_with.push_back(field(1));
    } else if (kind == "loaded") {
      if (loaded_.insert(field(1)).second) report.loaded.push_back(field(1));
    } else if (kind == "dlopen") {
      report.dlopen_calls.push_back({field(1), field(2)});
    } else if (kind == "digest") {
      report.digest_calls.push_back({field(1), field(2) == "allowed", field(3), field(4)});
    } else if (kind == "file") {
      report.files.push_back(field(1));
    } else if (kind == "variable") {
      report.variables.push_back(checked_name(field(1)));
    } else {
      return false;
    }
    return true;
  }

  bool add_last_words() {
    const std::string& kind = field(0);
    if (kind == "own_signal") {
      Fault fault{.signal = static_cast<int>(hexadecimal(1)),
                  .code = static_cast<int>(hexadecimal(2))};
      if (fault.code <= 0) fault.sender = static_cast<int>(hexadecimal(3));
      if (fault.code > 0 && fault.code != SI_KERNEL) fault.address = hexadecimal(3);
      if (fault.signal == SIGILL && fault.address) {
        const std::uint64_t bytes = hexadecimal(4);
        fault.instruction.assign(reinterpret_cast<const char*>(&bytes), sizeof bytes);
      }
      if (!own_fault_) own_fault_ = fault;
    } else if (kind == "own_map") {
      own_map_ += field(1);
    } else if (kind == "own_frame") {
      if (own_frames_.size() < 64) own_frames_.push_back(hexadecimal(1));
    } else {
      return false;
    }
    return true;
  }

  bool add_python() {
    const std::string& kind = field(0);
    if (kind == "listed") {
      report.listed = split(field(1), " ");
      std::ranges::for_each(report.listed, checked_name);
    } else if (kind == "indirect") {
      report.indirect = field(1);
    } else if (kind == "served") {
      report.servings[field(1)] = {message(2), message(3), message(4)};
    } else if (kind == "removed") {
      report.removals[field(1)] = {message(2), message(3)};
    } else if (kind == "exception") {
      report.exceptions[field(1)] = facts(2);
    } else if (kind == "load_exception") {
      report.exceptions[""] = facts(1);
      report.focus_on("");
    } else if (kind == "doubt") {
      report.doubts.push_back(facts(1));
    } else if (kind == "shadow") {
      report.shadows.push_back({field(1), field(2), field(3)});
    } else if (kind == "fork") {
      add_fork();
    } else if (kind == "unsafe_fork") {
      report.forks_are_unsafe = true;
    } else if (kind == "trouble") {
      report.trouble = message(1);
    } else {
      return false;
    }
    return true;
  }

  Values facts(std::size_t index) const {
    try {
      return parse_json(field(index)).value().get<Values>();
    } catch (const std::exception&) {
      throw Malformed("an exception's facts are not a JSON object of plain values");
    }
  }

  void add_fork() {
    Ending ending{.pid = parse_number<int>(field(2)).value_or(0)};
    ending.take_wait_status(parse_number<int>(field(3)).value_or(0));
    report.forks.push_back({split(field(1), " "),
                            parse_number<double>(field(4)).value_or(0),
                            {.worker = ending, .standard_error = field(5), .records = field(6)}});
  }

  void enter_phase() {
    const auto* name = std::ranges::find(phase_names, field(1));
    if (name == phase_names.end()) throw Malformed("a phase is unknown");
    report.phase = std::max(report.phase, static_cast<Phase>(name - phase_names.begin()));
    if (!report.is_complete()) report.result_phase = report.phase;
  }

  void add_architecture() {
    if (report.architectures.size() == most_architectures) {
      throw Malformed(fmt::format("it has over the limit of {} architectures", most_architectures));
    }
    report.architectures[checked_name(field(1))];
  }

  void add_capability() {
    const auto owner = report.architectures.find(field(1));
    const std::string& name = checked_name(field(2));
    if (owner == report.architectures.end()) {
      throw Malformed(
          fmt::format("{} is set for '{}', which was not added", name, field(1).substr(0, 64)));
    }
    if (field(4).size() > longest_value || owner->second.size() > most_capabilities) {
      throw Malformed(fmt::format("{} is over the limit of {} capabilities of {} bytes each", name,
                                  most_capabilities, longest_value));
    }
    Value& value = owner->second[name];
    if (field(3) == "string") {
      value = field(4);
    } else if (field(3) == "item") {
      if (!std::holds_alternative<Strings>(value)) value = Strings{};
      std::get<Strings>(value).push_back(field(4));
    } else {
      try {
        value = parse_json(field(4)).value().get<Value>();
      } catch (const std::exception&) {
        throw Malformed(fmt::format("{} has the invalid value '{}'", name, field(4).substr(0, 64)));
      }
    }
  }

  Strings fields_;
  std::set<std::string> loaded_;
  std::optional<Fault> own_fault_;
  std::string own_map_;
  std::vector<std::uint64_t> own_frames_;
};

}  // namespace

std::string_view name_of(Phase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

void Report::focus_on(const std::string& architecture) {
  const auto found = exceptions.find(architecture);
  if (found == exceptions.end()) return;
  exception = found->second;
  error = text_of(*exception, "message");
}

bool is_valid_name(std::string_view name) {
  return !name.empty() && name.size() <= longest_name &&
         std::ranges::none_of(name, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
}

Report parse_report(Observation& observation) {
  Parser parser;
  std::string_view rest = observation.records;
  int faults = 0;
  // A last line with no end is one that the worker died in the middle of.
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string::npos && faults < 64;) {
    try {
      parser.add(rest.substr(0, end));
    } catch (const Malformed& problem) {
      if (faults++ == 0) parser.report.malformed = problem.what();
    }
    rest.remove_prefix(end + 1);
  }
  if (observation.too_many_records) {
    parser.report.malformed =
        fmt::format("it is over the limit of {} MiB", most_record_bytes >> 20);
  }
  return parser.finish(observation.worker);
}

}  // namespace archreg
