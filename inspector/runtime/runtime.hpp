#pragma once

#include <optional>
#include <string>

#include "diagnosis/evidence.hpp"
#include "diagnosis/protocol/request.hpp"

namespace archreg {

struct InspectionContext;
struct Manifest;
struct Plugin;

// Whether a worker answers in its own process or in forks. Before it forks it imports the modules
// that many architectures share, unless it is to fork cold. A warm one stays, and forks for the
// requests that come on its input.
enum class WorkerMode { direct, fork, cold_fork, warm };

// What is known of a plugin's worker before it is started.
struct WorkerPlan {
  std::string program;
  Strings libraries;                // The worker opens these, in this order.
  Strings inputs;                   // Every answer depends on these files.
  Strings declared_names;           // The plugin's file states these without being loaded.
  std::optional<BadBinary> defect;  // If this is set, there is no point in starting the worker.
  ActivityWords activities;
};

// All that differs between native and Python plugins. Nothing outside this folder asks which of the
// two it is dealing with.
struct Runtime {
  std::string subject_noun;  // What the path of such an engine is, for messages.

  // Its worker loads each architecture's code only when asked for it, which is slow, and can fork
  // to do so. Otherwise one quick run describes every architecture.
  bool describes_on_request = false;
  bool reads_python_path = false;
  // The digest probe is of no use where the runtime itself tries every digest as it starts.
  bool can_probe_digests = false;
  double most_experiment_seconds = 0;

  // From what the user named, such as a folder or a program, to the library or the interpreter.
  std::string (*locate)(const Manifest&, const std::string& path, const Environment&) = nullptr;
  // This is the same for two paths that lead to one installation of an engine.
  std::string (*identity)(const std::string& path) = nullptr;
  // Throws Error if a part of archreg's own installation is missing.
  WorkerPlan (*plan)(const Plugin&, const InspectionContext&) = nullptr;
  Strings (*command)(const Plugin&, const Requests&, WorkerMode,
                     const InspectionContext&) = nullptr;
};

const Runtime& native_runtime();
const Runtime& python_runtime();

}  // namespace archreg
