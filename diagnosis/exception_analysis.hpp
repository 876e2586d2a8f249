#pragma once

// What a Python exception is about, whether a worker reported it or a log shows it.

#include <map>

#include "diagnosis/protocol/reply.hpp"

namespace archreg {

struct PythonFrame {
  std::string file;
  std::string line;
  std::string function;
  std::string code;    // Its line of source, if that is known.
  std::string module;  // A log does not show it.
};

struct RaisedException {
  // How the one before it leads to it: by `raise ... from`, or by being handled meanwhile.
  enum class Link { none, cause, context };

  Link link = Link::none;
  std::vector<PythonFrame> frames;  // Innermost last.
  std::string message;              // "Type: text", maybe of several lines.
  // An ImportError's `name` and `path`, which a log does not show.
  std::string module;
  std::string path;
};

using ExceptionChain = std::vector<RaisedException>;  // Innermost first.

struct LiveModule {
  bool is_installed = false;  // Its top package is.
  bool is_standard = false;
  bool is_stand_in = false;  // It was made in memory, as engines do for one that they cannot use.
  std::string version;
};

// What archreg_worker/evidence.py looks up in the interpreter that raised the exception.
struct LiveInterpreter {
  std::string standard_library;
  std::map<std::string, LiveModule> modules;  // Those that the chain names.
  Strings engine_requirements;
  Strings refused_digests;  // The crypto policy refuses these, and the chain names them.
};

// The "Type" of "module.Type: text" or of "Type"; empty if the text has another shape.
std::string_view exception_type_in(std::string_view text);

// Whether `outer` only passes `inner` on. After `try: a() / except: b()` it does not: what is
// wrong is whatever broke in b.
bool follows_from(const RaisedException& outer, const RaisedException& inner);

// The index of the innermost one that led to the failure.
std::size_t deciding_exception(const ExceptionChain& chain);

// Without `live`, the text alone is judged. Throws std::out_of_range if there is no such index.
PythonException analyse_exception(const ExceptionChain& chain, std::size_t deciding,
                                  const LiveInterpreter* live = nullptr);

}  // namespace archreg
