#include "diagnosis/protocol/transcript.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <set>

#include "diagnosis/exception_analysis.hpp"
#include "diagnosis/protocol/memory_map.hpp"
#include "diagnosis/protocol/value_json.hpp"
#include "support/json.hpp"

namespace archreg {

NLOHMANN_JSON_SERIALIZE_ENUM(RaisedException::Link, {{RaisedException::Link::none, "none"},
                                                     {RaisedException::Link::cause, "cause"},
                                                     {RaisedException::Link::context, "context"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PythonFrame, file, line, function, code, module)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RaisedException, link, frames, message, module,
                                                path)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LiveModule, is_installed, is_standard, is_stand_in,
                                                version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LiveInterpreter, standard_library, modules,
                                                engine_requirements, refused_digests)

namespace {

constexpr std::array phase_names{"start", "load", "describe", "exit"};
constexpr std::size_t most_architectures = 20000;
constexpr std::size_t longest_value = 64 << 10;
constexpr std::size_t most_capabilities = 1024;

PythonException exception_from(const std::string& text) {
  try {
    const auto facts = nlohmann::json::parse(text, refuse_deep_nesting);
    const auto live = facts.get<LiveInterpreter>();
    const auto chain = facts.at("chain").get<ExceptionChain>();
    return analyse_exception(chain, deciding_exception(chain), &live);
  } catch (const std::exception&) {
    throw MalformedRecord("an exception's facts are not the JSON object that they should be");
  }
}

// The record is `capability ARCHITECTURE KEY FORM VALUE`.
void add_capability(const Record& record, Described& owner) {
  const std::string& name = record.name(2);
  const std::string& form = record.field(3);
  const std::string& text = record.field(4);
  if (text.size() > longest_value || owner.capabilities.size() > most_capabilities) {
    throw MalformedRecord(fmt::format("{} is over the limit of {} capabilities of {} bytes each",
                                      name, most_capabilities, longest_value));
  }
  Value& value = owner.capabilities[name];
  if (form == "unconverted") add_once(owner.unconverted, name);
  if (form == "string" || form == "unconverted") {
    value = text;
  } else if (form == "item") {
    if (!std::holds_alternative<Strings>(value)) value = Strings{};
    std::get<Strings>(value).push_back(text);
  } else {
    try {
      value = parse_json(text).value().get<Value>();
    } catch (const std::exception&) {
      throw MalformedRecord(fmt::format("{} has the invalid value '{}'", name, text.substr(0, 64)));
    }
  }
}

// A worker's own account of a fatal signal.
class LastWords {
 public:
  bool add(const Record& record) {
    if (record.kind() == "own_signal") {
      if (!fault_) fault_ = fault_from(record);
    } else if (record.kind() == "own_map") {
      map_ += record.field(1);
    } else if (record.kind() == "own_frame") {
      if (frames_.size() < 64) frames_.push_back(record.hexadecimal(1));
    } else {
      return false;
    }
    return true;
  }

  void complete(Ending& ending) const {
    if (!fault_ || ending.fault || ending.signal != fault_->signal) return;
    const MemoryMap map(map_);
    ending.fault = fault_;
    ending.mapped = map.code_files();
    if (!is_crash_signal(fault_->signal)) return;
    for (const std::uint64_t address : frames_) ending.backtrace.push_back(map.locate(address));
  }

 private:
  static Fault fault_from(const Record& record) {
    Fault fault{.signal = static_cast<int>(record.hexadecimal(1)),
                .code = static_cast<int>(record.hexadecimal(2))};
    if (fault.code <= 0) fault.sender = static_cast<int>(record.hexadecimal(3));
    if (fault.code > 0 && fault.code != SI_KERNEL) fault.address = record.hexadecimal(3);
    if (fault.signal == SIGILL && fault.address) {
      const std::uint64_t bytes = record.hexadecimal(4);
      fault.instruction.assign(reinterpret_cast<const char*>(&bytes), sizeof bytes);
    }
    return fault;
  }

  std::optional<Fault> fault_;
  std::string map_;
  std::vector<std::uint64_t> frames_;
};

class Parser {
 public:
  void add(std::string_view line) {
    const Record record(line);
    if (!add_footprint(record) && !add_reply(record) && !add_to_list(record) &&
        !add_state(record) && !transcript_.rehearsal.add(record) && !last_words_.add(record)) {
      throw MalformedRecord(
          fmt::format("'{}' is not a record of the protocol", line.substr(0, 64)));
    }
  }

  // The first failure of a request stands, whatever the worker goes on to say.
  void reply(Reply given) {
    Reply& held = transcript_.replies[transcript_.last_begun];
    if (!std::holds_alternative<Failed>(held)) held = std::move(given);
  }

  Transcript finish(Ending& ending) {
    last_words_.complete(ending);
    return std::move(transcript_);
  }

 private:
  bool add_state(const Record& record) {
    const std::string& kind = record.kind();
    if (kind == "phase") {
      enter_phase(record.field(1));
    } else if (kind == "begin") {
      transcript_.last_begun = request_from(record);
    } else if (kind == "format") {
      if (transcript_.formats.size() < 64) add_once(transcript_.formats, record.name(1));
    } else if (kind == "version") {
      transcript_.version = record.field(1).substr(0, longest_name);
    } else if (kind == "rehearses") {
      transcript_.can_rehearse = true;
    } else if (kind == "fork") {
      add_fork(record);
    } else if (kind == "unsafe_fork") {
      transcript_.forks_are_unsafe = true;
    } else if (kind == "half_imported") {
      transcript_.is_half_imported = true;
    } else if (kind == "trouble") {
      transcript_.trouble = record.message(1);
    } else {
      return kind == "progress" || kind == "overdue" || kind == "waiting";
    }
    return true;
  }

  // These records answer the request that was begun last.
  bool add_reply(const Record& record) {
    const std::string& kind = record.kind();
    if (kind == "described") {
      reply(Described{.serving = {record.message(1), record.message(2), record.message(3)}});
    } else if (kind == "capability") {
      add_capability(record, owner_of_capability(record));
    } else if (kind == "rehearsed") {
      reply(Rehearsed{});
    } else if (kind == "not_provided") {
      reply(NotProvided{});
    } else if (kind == "removed") {
      reply(NotProvided{Removal{record.message(1), record.message(2)}});
    } else if (kind == "declined") {
      reply(Declined{record.message(1)});
    } else if (kind == "load_error") {
      reply(Failed{LoadError{record.message(1)}});
    } else if (kind == "error" || kind == "unrecognised" || kind == "not_judged") {
      reply(Failed{PluginError{record.message(1), kind == "unrecognised", kind == "not_judged"}});
    } else if (kind == "foreign_abi") {
      reply(Failed{ForeignAbi{record.message(1)}});
    } else if (kind == "exception") {
      reply(Failed{exception_from(record.field(1))});
    } else {
      return false;
    }
    return true;
  }

  bool add_to_list(const Record& record) {
    const std::string& kind = record.kind();
    Listed& listed = transcript_.listed;
    if (kind == "listed") {
      listed.names = split(record.field(1), " ");
      std::ranges::for_each(listed.names, checked_name);
    } else if (kind == "unlisted") {
      listed.unlisted = {NameSet::from_words(record.field(1)), NameSet::from_words(record.field(2)),
                         NameSet::from_words(record.field(3)),
                         NameSet::from_words(record.field(4))};
    } else if (kind == "doubt") {
      listed.doubts.push_back(exception_from(record.field(1)));
    } else if (kind == "architecture") {
      add_architecture(record.name(1));
    } else if (kind == "architecture_error") {
      add_architecture(record.name(1)) = Failed{PluginError{record.message(2)}};
    } else {
      return false;
    }
    return true;
  }

  bool add_footprint(const Record& record) {
    const std::string& kind = record.kind();
    Footprint& footprint = transcript_.footprint;
    if (kind == "file") {
      footprint.files.push_back(record.field(1));
    } else if (kind == "started_with") {
      footprint.started_with.push_back(record.field(1));
    } else if (kind == "loaded") {
      if (loaded_.insert(record.field(1)).second) footprint.loaded.push_back(record.field(1));
    } else if (kind == "dlopen") {
      footprint.dlopen_calls.push_back({record.field(1), record.field(2)});
    } else if (kind == "digest") {
      footprint.digest_calls.push_back(
          {record.field(1), record.field(2) == "allowed", record.field(3), record.field(4)});
    } else if (kind == "variable") {
      footprint.variables.push_back(record.name(1));
    } else if (kind == "shadow") {
      footprint.shadows.push_back({record.field(1), record.field(2), record.field(3)});
    } else {
      return false;
    }
    return true;
  }

  // A native plugin describes each architecture as it lists it, without being asked.
  Reply& add_architecture(const std::string& name) {
    if (transcript_.listed.names.size() == most_architectures) {
      throw MalformedRecord(
          fmt::format("it has over the limit of {} architectures", most_architectures));
    }
    const auto [entry, is_new] = transcript_.replies.try_emplace(Describe{name}, Described{});
    if (is_new) transcript_.listed.names.push_back(name);
    return entry->second;
  }

  // A record that names no architecture belongs to the request that was begun last.
  Described& owner_of_capability(const Record& record) {
    const std::string& name = record.field(1);
    const auto found =
        transcript_.replies.find(name.empty() ? transcript_.last_begun : Describe{name});
    if (found == transcript_.replies.end()) {
      throw MalformedRecord(fmt::format("{} is set for '{}', which was not added", record.name(2),
                                        name.substr(0, 64)));
    }
    auto* described = std::get_if<Described>(&found->second);
    return described != nullptr ? *described : of_failed_architecture_ = {};
  }

  void add_fork(const Record& record) {
    Ending ending{.pid = parse_number<int>(record.field(1)).value_or(0)};
    ending.take_wait_status(parse_number<int>(record.field(2)).value_or(0));
    transcript_.forks.push_back({parse_number<double>(record.field(3)).value_or(0),
                                 {.worker = ending,
                                  .standard_error = record.field(4),
                                  .records = record.field(5),
                                  .too_many_records = record.field(6) == "cut"}});
  }

  void enter_phase(const std::string& name) {
    const auto* found = std::ranges::find(phase_names, name);
    if (found == phase_names.end()) throw MalformedRecord("a phase is unknown");
    Phases& phases = transcript_.phases;
    phases.last = std::max(phases.last, static_cast<Phase>(found - phase_names.begin()));
    if (!phases.is_finished()) phases.last_working = phases.last;
  }

  Transcript transcript_;
  LastWords last_words_;
  std::set<std::string> loaded_;
  Described of_failed_architecture_;  // Its capabilities are checked, and then dropped.
};

}  // namespace

std::string_view name_of(Phase phase) { return phase_names.at(static_cast<std::size_t>(phase)); }

Reply Transcript::reply_to(const Request& request) const {
  const bool is_list = std::holds_alternative<List>(request);
  const auto cut_short = [&](const Request& each) {
    return !phases.is_finished() && last_begun == each;
  };
  for (const Request& each : {Request(), request}) {
    const auto found = replies.find(each);
    const bool has_failed = found != replies.end() && std::holds_alternative<Failed>(found->second);
    if (!has_failed && cut_short(each)) return Failed{EndedEarly{}};
    if (found != replies.end()) return found->second;
  }
  return is_list ? Reply(listed) : NotReached{};
}

Transcript parse_transcript(Observation& observation) {
  Parser parser;
  std::string_view rest = observation.records;
  int faults = 0;
  // A last line with no end is one that the worker died in the middle of.
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string::npos && faults < 64;) {
    try {
      parser.add(rest.substr(0, end));
    } catch (const MalformedRecord& problem) {
      ++faults;
      if (!observation.too_many_records) parser.reply(Failed{Malformed{problem.what()}});
    }
    rest.remove_prefix(end + 1);
  }
  if (observation.too_many_records) {
    parser.reply(
        Failed{Malformed{fmt::format("it is over the limit of {} MiB", most_record_bytes >> 20)}});
  }
  return parser.finish(observation.worker);
}

}  // namespace archreg
