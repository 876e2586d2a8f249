#pragma once

// What a worker can answer to one request.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "diagnosis/protocol/name_set.hpp"
#include "diagnosis/protocol/value.hpp"

namespace archreg {

// What diagnosis/exception_analysis.hpp makes of an exception.
struct PythonException {
  std::string type;
  std::string message;
  Strings chain;             // The messages of all that led to it, innermost last.
  Strings frames;            // Innermost last.
  std::string site;          // The innermost "file:line" outside the standard library.
  std::string site_package;  // The package that `site` is in.
  // If that package raised it by hand, when called: the call's "file:line", and its package.
  std::string caller;
  std::string caller_package;
  std::string refused_digest;
  std::string extension;  // The extension module that did not load.

  // The rest is set if the exception is about a module, or about a name in one.
  std::string package;
  std::string wanted;
  std::string distribution;  // What pip calls the package.
  std::string requirement;   // What the engine declares that it needs of it.
  std::string installed_version;
  bool is_installed = false;
  bool is_standard = false;
  bool is_circular = false;
};

// The other ways in which a request can fail.
struct EndedEarly {};  // The process ended before it replied, so its ending is the evidence.
struct LoadError {
  std::string message;  // The dynamic loader's.
};
struct PluginError {
  std::string message;
  bool is_unrecognised_engine = false;  // The adapter cannot read this version's internals.
  bool is_own_limit = false;            // Its method cannot answer this.
};
struct ForeignAbi {
  std::string version;
};
struct Malformed {
  std::string problem;  // What was wrong with the records themselves.
};

// What an engine might serve beyond the names that it lists. Only asking tells whether it does.
struct Unlisted {
  NameSet names;
  NameSet types_without_class;
  NameSet types_with_unknown_class;
  NameSet usual_names;  // Those of `names` that are worth asking about ahead of time.
};

// The reply to List.
struct Listed {
  Strings names;
  Unlisted unlisted;
  std::vector<PythonException> doubts;  // These failures may have kept names off the list.
};

// How an engine serves an architecture.
struct Serving {
  std::string implementation;  // "module:class"
  std::string resolved_as;     // This is set, with `via`, if some other architecture stands in.
  std::string via;
};

struct Described {
  Values capabilities;
  Strings unconverted;  // These capabilities have no JSON form, and hold only a description.
  Serving serving;
};

// The start-up ran to its end, or as far as it can be rehearsed. The transcript has its stages.
struct Rehearsed {};

// An architecture that the engine once had.
struct Removal {
  std::string last_version;
  std::string plugin;  // Where it has moved to, if anywhere.
};

// As the reply to List, this means that the library is no plugin at all.
struct NotProvided {
  std::optional<Removal> removal;
};

// The plugin works, and says that this host will not do.
struct Declined {
  std::string reason;
};

struct Failed {
  std::variant<EndedEarly, LoadError, PluginError, ForeignAbi, Malformed, PythonException> how;
};

// The process ended over another request, which says nothing about this one.
struct NotReached {};

using Reply = std::variant<NotReached, Listed, Described, Rehearsed, NotProvided, Declined, Failed>;

// Null unless the reply is a failure of this kind.
template <typename How>
const How* failure_in(const Reply& reply) {
  const auto* failed = std::get_if<Failed>(&reply);
  return failed != nullptr ? std::get_if<How>(&failed->how) : nullptr;
}

// The failure in the worker's own words; empty if it gave none.
inline std::string message_in(const Reply& reply) {
  if (const auto* error = failure_in<LoadError>(reply)) return error->message;
  if (const auto* error = failure_in<PluginError>(reply)) return error->message;
  const auto* exception = failure_in<PythonException>(reply);
  return exception != nullptr ? exception->message : "";
}

}  // namespace archreg
