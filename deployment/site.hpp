#pragma once

#include <cstdint>
#include <memory>

#include "deployment/unknowns.hpp"

namespace archreg {

using Variables = std::map<std::string, std::string>;

struct Mount {
  std::string target;
  std::string source;  // A path on the host, or an address on the hub. Otherwise it is empty.
  std::string what;    // For messages, such as "the claim models".
  std::shared_ptr<const Variables> files;  // Those of a ConfigMap, by their paths below the target.
};

struct GivenGpus {
  enum class Kind { unsaid, none, some } kind = Kind::unsaid;
  std::optional<unsigned> count;  // On each host.
  Strings types;                  // It may get any of these.
  unsigned hosts = 1;
  std::string other_device;  // A mark, if it is an accelerator that archreg cannot describe.
  std::string open_count;    // A mark, if a value that is not known decides the count.

  bool operator==(const GivenGpus&) const = default;
};

// Where the text of a script stands in a file.
struct TextOrigin {
  FileLine start;
  bool keeps_lines = true;

  FileLine at(int line) const { return {start.file, start.line + (keeps_lines ? line - 1 : 0)}; }
};

inline constexpr std::uint64_t shared_memory_of_container = 64 << 20;
inline constexpr std::uint64_t shared_memory_of_host = UINT64_MAX;

// All that a file says of the place where a command runs: a container, or a host.
struct Site {
  std::string name;
  std::optional<std::string> image;  // Empty if it is built for the occasion.
  std::string base;                  // The file's folder on this host.
  std::string folder;                // The working folder, if it is known.
  std::vector<Mount> mounts;
  Variables written_files;  // By a script, so far.

  Variables variables;
  // A variable that the file does not set may yet be set, by the caller, the image or a Secret.
  bool has_other_variables = false;
  std::shared_ptr<const Variables> cluster_variables;  // Those of Services, which a pod's own hide.
  Strings cluster_names;  // The few of them that an engine may take for its own.

  GivenGpus gpus;
  std::uint64_t shared_memory = shared_memory_of_host;
  std::string open_shared_memory;  // A mark, if its size is not known.
  Variables slurm_options;         // Those of sbatch, which win over the script's own.
  Strings installed;               // As packages_installed_by gives them.
  std::string doubt;               // A mark, for what keeps any launch here from being judged.

  int detours = 0;  // How often the way here needs the caller to set something.
  std::map<std::string, TextOrigin> origins;  // Of the command's words, in case one is a script.

  std::optional<std::string> variable(const std::string& wanted) const {
    for (const Variables* each : {&variables, cluster_variables.get()}) {
      if (each != nullptr && each->contains(wanted)) return each->at(wanted);
    }
    return std::nullopt;
  }
  void add_doubt(const std::string& mark) {
    if (doubt.empty()) doubt = mark;
  }
};

}  // namespace archreg
