#pragma once

#include <string>

#include "model/file_choice.hpp"
#include "support/environment.hpp"

namespace archreg {

// "ORG/NAME[@REVISION][:QUANT]"
struct HubName {
  explicit HubName(const std::string& name);

  std::string id;
  std::string revision = "main";
  std::string quant;

  bool operator==(const HubName&) const = default;
};

// Whether an engine would take this for such a name: it has that form, and is no path here.
bool names_hub_repository(const std::string& name);

// What an engine would find of a repository in its cache.
struct Download {
  std::string path;  // A snapshot's folder, or a GGUF.
  std::string projector;
  bool is_whole = false;  // Otherwise it would fetch more, or another file.
};
std::optional<Download> find_download(const HubName& name, const FileChoice& choice,
                                      const Environment& environment);

// The folder or GGUF of "ORG/NAME[@REVISION][:QUANT]", found offline where huggingface_hub or
// llama.cpp would look. Throws UsageError if it is not there.
std::string find_in_hub_cache(const std::string& name, const Environment& environment);

// The snapshot's folder in a repository's folder of the cache, "models--ORG--NAME".
std::string snapshot_of(const std::string& repository, const std::string& revision);

// The snapshot itself, or the GGUF in it that is meant. Messages call it `name`.
std::string model_in_snapshot(const std::string& snapshot, const std::string& quant,
                              const std::string& name);

// Whether the hub would allow this as "ORG/NAME" or "NAME".
bool is_hub_name(const std::string& name);

// The path in the first of `variables` that is set, as huggingface_hub reads it, or else
// `below_home` in HF_HOME.
std::string hub_path(const Strings& variables, const std::string& below_home,
                     const Environment& environment);

}  // namespace archreg
