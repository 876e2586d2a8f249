#include "inspector/inspection.hpp"

namespace archreg {

bool Inspection::is_flawless() const {
  const auto has_failed = [](const auto& entry) { return entry.second.has_failed(); };
  return outcome == Outcome::not_a_plugin ||
         (!diagnosis && !doubt && std::ranges::none_of(architectures, has_failed));
}

std::size_t Inspection::listed_count() const {
  return std::ranges::count_if(architectures,
                               [](const auto& entry) { return entry.second.is_listed; });
}

bool Inspection::leaves_open(const std::string& name) const {
  const auto found = architectures.find(name);
  if (found != architectures.end()) return !found->second.is_inspected;
  return !indirect_names.empty() && !contains(name, " ") &&
         contains(indirect_names, " " + name + " ");
}

Strings Inspection::open_among(const Strings& names) const {
  Strings open;
  for (const std::string& name : names) {
    if (leaves_open(name)) add_once(open, name);
  }
  // Where the whole engine is broken, a list needs no more than that.
  if (!names.empty() || outcome != Outcome::described) return open;
  for (const auto& [name, architecture] : architectures) {
    if (architecture.is_listed && !architecture.is_inspected) open.push_back(name);
  }
  return open;
}

void Inspection::add_earlier(const Inspection& earlier) {
  for (const auto& [name, architecture] : earlier.architectures) {
    const auto [place, is_new] = architectures.emplace(name, architecture);
    if (!is_new && !place->second.is_inspected) place->second = architecture;
  }
  if (!diagnosis) diagnosis = earlier.diagnosis;
  peak_memory = std::max(peak_memory, earlier.peak_memory);
  longest_wait = std::max(longest_wait, earlier.longest_wait);
}

}  // namespace archreg
