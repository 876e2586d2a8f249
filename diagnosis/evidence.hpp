#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnosis/cause.hpp"
#include "diagnosis/elf/link_problems.hpp"
#include "diagnosis/experiments.hpp"
#include "diagnosis/package_pins.hpp"

namespace archreg {

// A library that the failing run used, and the copy that the passing run used in its place.
struct Shadowing {
  std::string used;
  std::string hidden;
};

// What a worker is doing in its two working phases, as a summary says it.
struct ActivityWords {
  std::string loading = "while the plugin loads";
  std::string describing = "while the plugin describes itself";
};

// What a row of the engine's table of errors makes of a failure.
struct KnownError {
  // In a launch's output, a text may also merely follow from another failure, or be none.
  enum class Role { cause, consequence, harmless };

  Role role = Role::cause;
  Cause cause = Cause::unknown;
  std::string culprit;
  std::string summary;  // These two are empty unless the row has its own.
  std::string remedy;
  std::string fix;            // Names a fix in the guides to logs, for a launch.
  Strings tries;              // These changes to the launch may cure it.
  std::string message;        // The engine's message,
  std::string lines;          // and the lines of it that matched.
  bool is_catch_all = false;  // The row goes by the stage more than by the words.
};

// All that is known about one failure. Rules read this and nothing else.
struct Evidence {
  std::string subject;      // The plugin, the engine's library, or the program that was run.
  bool is_command = false;  // From `archreg run`: there is no worker, and there are no phases.
  bool is_log =
      false;  // From `archreg explain`: a command on any host, of which only text is left.

  std::string engine;  // The engine's kind, if the subject is an engine.
  std::string engine_version;
  ActivityWords activities;

  std::optional<BadBinary> bad_subject;  // If set, nothing was run.
  Ending ending;
  Reply reply;
  Phases phases;
  Footprint footprint;
  std::string standard_error;
  std::string standard_output;
  Strings python_stack;  // At a crash or a hang; innermost first.
  std::string why_untraced;

  RehearsalReport rehearsal;  // This is empty unless a rehearsal is what failed.
  std::optional<KnownError> known_error;
  std::optional<Pin> pin;

  std::string interpreter;       // A command's Python, by the name that finds its packages.
  std::string told;              // The line of a command's output that tells of the failure,
  bool is_told_in_vain = false;  // and whether it falls short of a reason.

  double timeout = 0;
  std::uint64_t memory_limit = 0;
  std::optional<std::uint64_t> cgroup_memory_limit;
  std::string cpu_level;
  std::string openssl_configuration;

  std::vector<LinkGraph::Preload> preloads;  // Those not mapped have no path.
  Strings debugger_hooks;
  LinkProblems links;

  Experiments experiments;
  std::optional<Shadowing> shadowing;
  std::string debugger_hook;  // The one in a guilty PYTHONPATH entry.

  // Null unless the reply is a failure of this kind.
  template <typename How>
  const How* failure() const {
    return failure_in<How>(reply);
  }

  // Every fact of it is empty if the failure is no Python exception.
  const PythonException& exception() const;

  // The phase in which things went wrong.
  Phase phase() const;

  // Whether the worker finished, and its result is what tells of the failure.
  const char* subject_noun() const {
    return engine.empty() || engine == "native" ? "plugin" : "engine";
  }
  bool has_verdict() const;

  // The error message, or else the last line on stderr, if the process gave up of its own accord
  // right after it. Empty otherwise: programs print alarming things and then die of something else.
  std::string last_words() const;

  // The innermost frame outside libc and the language runtimes, and outside preloads that
  // experiments cleared.
  const Frame* blamed_frame() const;

  const LinkGraph::Preload* preload_at(const std::string& path) const;
  bool is_cleared(const LinkGraph::Preload& preload) const;

  // "while it loads", "at exit", ...
  std::string when() const;

  // "crashes with SIGSEGV", "exits with code 3", "hangs", ...
  std::string symptom() const;
};

// The part that is the same for a worker and for a command: preloads, hooks, the host, and the
// loader's problems. `ending`, `reply`, `footprint` and the output must be set.
void add_surroundings(Evidence& evidence, const LinkGraph& graph, const Environment& environment);

// Moves what Python's faulthandler wrote from stderr to `python_stack`.
void take_python_stack(Evidence& evidence);

// The libraries that a loader's message is about, the importer first. A failed dlopen leaves no
// other trace; the rules then check the message against the files.
Strings libraries_named(const std::string& message);

bool is_c_runtime(const std::string& object);  // libc, the loader and the worker.
bool is_runtime(const std::string& object);    // Those, and the runtimes of C++ and Python.

}  // namespace archreg
