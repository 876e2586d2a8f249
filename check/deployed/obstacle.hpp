#pragma once

#include "deployment/unknowns.hpp"
#include "diagnosis/diagnosis.hpp"

namespace archreg {

// What keeps a launch in a file from being judged. It is thrown only within this folder.
struct Obstacle : std::exception {
  Obstacle(FileLine where, std::string why, std::string what_to_do)
      : place(std::move(where)), reason(std::move(why)), remedy(std::move(what_to_do)) {}
  explicit Obstacle(const Unknown& unknown)
      : Obstacle(unknown.place, unknown.reason, unknown.remedy) {}

  Diagnosis diagnosis() const {
    return {.cause = Cause::not_judged,
            .culprit = place.text(),
            .summary = place.text() + ": " + reason + ".",
            .remedy = remedy + (remedy.empty() ? "" : " ") +
                      "To go on without knowing, give --allow not-judged.",
            .facts = {{"line", std::int64_t{place.line}}}};
  }

  FileLine place;
  std::string reason;
  std::string remedy;
};

}  // namespace archreg
