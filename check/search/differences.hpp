// How a draft differs from its launch: whether that may be, and what it costs.
#pragma once

#include "check/search/draft.hpp"

namespace archreg {

struct Difference {
  std::string name;  // The flag's first long name, or the variable's.
  bool is_variable = false;
  std::optional<std::string> before;  // As it is typed. None if it is new,
  std::optional<std::string> after;   // or gone.
  std::string value;                  // The new one.
  bool is_as_meant = false;

  // What the guide's patterns see.
  std::string subject() const;
};

std::vector<Difference> differences(const Draft& launch, const Draft& draft,
                                    const EngineOptions& options);

bool matches_any(const Strings& patterns, const std::string& text);

// Whether no fix may leave out this flag or variable.
bool is_kept(const std::string& name, const FixGuide& guide);

// False if it adds what no fix may add, or leaves out what none may.
bool is_permitted(const std::vector<Difference>& differences, const FixGuide& guide);

// "Change --a 1 to --a 2, and leave out --b."
std::string instructions(const std::vector<Difference>& differences);

// Not those of the context and the count of GPUs, which only the figures show.
Strings costs_of(const std::vector<Difference>& differences, const SearchGround& ground);

}  // namespace archreg
