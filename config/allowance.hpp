#pragma once

#include <array>
#include <set>
#include <string_view>

#include "support/strings.hpp"

namespace archreg {

// A leniency that `check` grants only when it is asked for by name.
enum class Allowance { absent_files, not_judged, serves_wrongly, no_chat, other_version };
using Allowances = std::set<Allowance>;

inline constexpr std::array<std::string_view, 5> allowance_names{
    "absent-files", "not-judged", "serves-wrongly", "no-chat", "other-version"};

constexpr std::string_view name_of(Allowance allowance) {
  return allowance_names.at(static_cast<std::size_t>(allowance));
}

inline Strings names_of(const Allowances& allowances) {
  Strings names;
  for (const Allowance each : allowances) names.emplace_back(name_of(each));
  return names;
}

// `text` has names with commas between them. Throws UsageError, which starts with `origin`.
Allowances parse_allowances(const std::string& text, const std::string& origin);

}  // namespace archreg
