#include "diagnosis/evidence.hpp"

#include <fmt/format.h>

#include <csignal>

#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg {

bool is_c_runtime(const std::string& object) {
  return starts_with_any(file_name(object), {"libc.so", "libc-2.", "ld-linux", "libpthread.",
                                             "libdl.", "[vdso", "archreg-worker"});
}

bool is_runtime(const std::string& object) {
  return object.empty() || is_c_runtime(object) ||
         starts_with_any(file_name(object),
                         {"libm.so", "librt.", "libgcc_s", "libstdc++", "libc++", "libunwind.",
                          "libpython", "python3", "libffi", "_ctypes."}) ||
         contains(object, "/lib-dynload/");
}

bool Evidence::has_verdict() const {
  if (failure<Malformed>() != nullptr) return true;
  return phases.is_finished() &&
         (std::holds_alternative<Failed>(reply) || std::holds_alternative<Declined>(reply) ||
          std::holds_alternative<NotProvided>(reply));
}

Phase Evidence::phase() const {
  if (bad_subject) return Phase::load;
  return has_verdict() || ending.limit == Limit::memory ? phases.last_working : phases.last;
}

std::string Evidence::last_words() const {
  if (has_verdict()) return message_in(reply);
  if (!told.empty() && !is_told_in_vain) return told;
  const bool gave_up = ending.signal == SIGABRT || ending.exit_code.value_or(0) != 0;
  if (!gave_up) return {};
  const std::string_view line = last_line(standard_error);
  return contains(lower_case(line.substr(0, 48)), "warn") ? "" : std::string(line);
}

const LinkGraph::Preload* Evidence::preload_at(const std::string& path) const {
  const auto found = std::ranges::find_if(preloads, [&](const LinkGraph::Preload& preload) {
    return !preload.path.empty() && same_file(preload.path, path);
  });
  return found != preloads.end() ? &*found : nullptr;
}

bool Evidence::is_cleared(const LinkGraph::Preload& preload) const {
  return !preload.is_system_wide &&
         std::ranges::any_of(experiments.cleared, [&](const Suspect& suspect) {
           return suspect.kind == Suspect::Kind::preload && suspect.entry == preload.entry;
         });
}

const Frame* Evidence::blamed_frame() const {
  for (const Frame& frame : ending.backtrace) {
    const LinkGraph::Preload* preload = preload_at(frame.object);
    if (!is_runtime(frame.object) && (preload == nullptr || !is_cleared(*preload))) return &frame;
  }
  return nullptr;
}

std::string Evidence::when() const {
  if (is_log) return "in the launch";
  if (is_command) return fmt::format("in process {} ({})", ending.pid, file_name(subject));
  if (const auto stage = rehearsal.current_stage()) {
    return fmt::format("in the {} stage of the rehearsal", name_of(*stage));
  }
  if (phase() == Phase::load) return activities.loading;
  if (phase() == Phase::describe) return activities.describing;
  return phase() == Phase::start ? "as the process starts" : "at exit";
}

std::string Evidence::symptom() const {
  if (ending.limit == Limit::deadline) return "a hang";
  if (ending.limit != Limit::none) return "a lack of memory";
  if (has_verdict() && !exception().type.empty()) return "an exception, " + exception().type + ",";
  if (has_verdict()) return failure<LoadError>() != nullptr ? "a loader error" : "an error";
  if (ending.signal) {
    return (is_crash_signal(*ending.signal) ? "a crash with " : "death by ") +
           signal_name(*ending.signal);
  }
  return fmt::format("an exit with code {}", ending.exit_code.value_or(0));
}

Strings libraries_named(const std::string& message) {
  Strings names;
  if (!contains_any(message, {"cannot open shared object", "undefined symbol", "' not found",
                              "invalid ELF", "file too short", "wrong ELF class"})) {
    return names;
  }
  for (const std::string& word : split(message, " :()'\"")) {
    if (contains(word, ".so")) names.insert(names.begin(), word);  // The importer is named last.
  }
  return names;
}

const PythonException& Evidence::exception() const {
  static const PythonException none;
  const auto* raised = failure<PythonException>();
  return raised != nullptr ? *raised : none;
}

void take_python_stack(Evidence& evidence) {
  std::string rest;
  Strings dump;
  bool is_in_dump = false;
  bool has_seen_current = false;
  bool is_kept = false;
  for (const std::string& line : split(evidence.standard_error, "\n", EmptyPieces::keep)) {
    const bool is_fault = starts_with_any(
        line, {"Fatal Python error: Seg", "Fatal Python error: Aborted", "Fatal Python error: Bus",
               "Fatal Python error: Illegal", "Fatal Python error: Floating"});
    const std::size_t timer = line.find("Timeout (");
    if (is_fault || (timer != std::string::npos && line.ends_with(")!"))) {
      if (!is_fault) rest += line.substr(0, timer);
      is_in_dump = true;
      has_seen_current = false;
    } else if (is_in_dump && starts_with_any(line, {"Thread 0x", "Current thread"})) {
      // The stack to keep is the faulting thread's, or else the main thread's, which comes last.
      is_kept = !std::exchange(has_seen_current, has_seen_current || line.starts_with("Current"));
      dump.clear();
    } else if (is_in_dump && line.starts_with("  File \"")) {
      const bool is_machinery = contains_any(line, {"<frozen importlib", "/lib/archreg/"});
      if (!is_machinery) dump.push_back(replace_all(line.substr(8), "\", line ", ":"));
      if (is_kept) evidence.python_stack = dump;
    } else if (!is_in_dump ||
               !(line.empty() || starts_with_any(line, {"  ", "Extension modules"}))) {
      is_in_dump = false;
      rest += line + "\n";
    }
  }
  if (!evidence.python_stack.empty() || is_in_dump)
    evidence.standard_error = std::string(trim(rest)) + "\n";
}

void add_surroundings(Evidence& evidence, const LinkGraph& graph, const Environment& environment) {
  const Strings& seen = evidence.footprint.started_with.empty() ? evidence.ending.mapped
                                                                : evidence.footprint.started_with;
  evidence.preloads = graph.preloads();
  for (LinkGraph::Preload& preload : evidence.preloads) {
    const auto is_it = [&](const std::string& path) { return same_file(path, preload.path); };
    if (!seen.empty() && std::ranges::none_of(seen, is_it)) preload.path.clear();
  }
  evidence.pin = pin_behind(evidence.exception(), /*may_read_files=*/true);
  evidence.debugger_hooks = debugger_hooks(environment);
  evidence.cpu_level = cpu_level();
  evidence.cgroup_memory_limit = cgroup_memory_limit();
  evidence.openssl_configuration = environment.get("OPENSSL_CONF");
  evidence.links =
      find_link_problems(graph, environment, evidence.last_words(), evidence.is_command);
}

}  // namespace archreg
