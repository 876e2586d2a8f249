#pragma once

#include <optional>
#include <vector>

#include "config/allowance.hpp"
#include "inspector/rehearsal.hpp"

namespace archreg {

// A reason why the engine would not start or, if it is `undetermined`, why nobody can say. No
// allowance covers it.
struct Objection {
  Status status = Status::failed;
  std::optional<Diagnosis> diagnosis;  // An engine that merely lacks the architecture gives none.
};

// All that is known of one launch on one engine.
struct Findings {
  bool is_about_name = false;
  // What the question leaves out, as a config alone does the other files. That does not count
  // against it, but then the answer is only about the name.
  Allowances unasked;
  std::optional<Stages> stages;
  std::vector<Objection> objections;
  std::optional<Diagnosis> own_limit;  // archreg's own deadline, worker or adapter failed.
  std::vector<Diagnosis> warnings;
  std::optional<Diagnosis> other_version;  // The engine that was asked may not be the launch's.
  std::optional<Diagnosis> close_call;     // This is why the memory stage was not judged.
  std::optional<Diagnosis>
      unread_values;  // They were asked for, and this kept some from being read.
};

// Status, exit code, headline and readiness all follow from this.
struct Verdict {
  enum class Kind { starts, not_judged, serves_wrongly, refused };  // The worst is last.

  Kind kind = Kind::starts;
  Status status = Status::supported;
  std::optional<Diagnosis> diagnosis;  // What decided it, or else the worst warning.
  std::vector<Diagnosis> warnings;     // They include what was allowed.
  Allowances allowed;                  // Those that it needed.
  // Less than a launch was asked about, so `kind` is no promise, and is not shown.
  bool is_about_name = false;

  // Of two refusals, one that is broken is worse than one that is unsupported.
  bool is_worse_than(const Verdict& other) const {
    return kind != other.kind ? kind > other.kind : status < other.status;
  }
};

inline constexpr std::array<std::string_view, 4> verdict_names{"starts", "not_judged",
                                                               "serves_wrongly", "refused"};

constexpr std::string_view name_of(Verdict::Kind kind) {
  return verdict_names.at(static_cast<std::size_t>(kind));
}

// The only place where a verdict is made. It is pure.
Verdict verdict_on(const Findings& findings, const Allowances& allowances);

}  // namespace archreg
