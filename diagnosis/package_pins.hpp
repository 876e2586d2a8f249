#pragma once

#include <optional>
#include <string>

#include "diagnosis/protocol/reply.hpp"

namespace archreg {

// The one of `requirements` that is about this distribution, as "numpy>=1.26"; or empty.
std::string requirement_for(const std::string& distribution, const Strings& requirements);

struct InstalledPackage {
  std::string folder;  // The site-packages folder.
  std::string name;
};

// Both are empty for a file, or a frame, that lies in no site-packages folder.
InstalledPackage installed_package_of(const std::string& file);

// The interpreter whose packages these frames are in; "python" if they do not show it.
std::string interpreter_of(const Strings& frames);

// A package whose import failed inside another, and what its metadata says of that other.
struct Pin {
  std::string package;
  std::string version;
  std::string needed;
  std::string requirement;  // "torch==2.5.1"
  std::string installed;    // The version of `needed`.

  bool is_broken() const;  // Only an exact version is compared.
};

// Without `may_read_files`, as for another host's log, only the two names are set.
std::optional<Pin> pin_behind(const PythonException& exception, bool may_read_files);

}  // namespace archreg
