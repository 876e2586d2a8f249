#include "check/search/differences.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include "support/secret_forms.hpp"

namespace archreg {
namespace {

Difference difference_between(const Argument* before, const Argument* after,
                              const EngineOptions& options) {
  Difference difference{options.name_of((after != nullptr ? after : before)->flag)};
  if (before != nullptr) difference.before = before->text();
  if (after == nullptr) return difference;
  difference.after = after->text();
  difference.value = join(after->values, " ");
  difference.is_as_meant = after->is_as_meant;
  return difference;
}

std::string instruction_for(const Difference& each) {
  if (!each.after) return each.is_variable ? "unset " + each.name : "leave out " + *each.before;
  if (each.is_variable) return "set " + *each.after;
  if (!each.before) return "add " + *each.after;
  if (each.before == each.after) return "give " + *each.after + " as separate words";
  return fmt::format("change {} to {}", *each.before, *each.after);
}

bool sizes_launch(const std::string& name, const SearchGround& ground) {
  const auto is_it = [&](const Strings& names) {
    return !names.empty() && ground.options.name_of(names[0]) == name;
  };
  return is_it(ground.guide.context) || is_it(ground.guide.device_list) ||
         std::ranges::any_of(ground.guide.splits, is_it);
}

// A file that was given to the wrong flag is still used, and so is a value that is now a
// variable's.
bool has_moved(const Difference& gone, const std::vector<Difference>& all) {
  return !gone.after && std::ranges::any_of(all, [&](const Difference& other) {
    return !other.before && (other.is_variable || contains_any(other.value, {".", "/"})) &&
           !parse_number<double>(other.value) &&
           gone.before.value_or("").ends_with(" " + other.value);
  });
}

// To leave out `--switch false` is to say the same.
bool was_switched_off(const Difference& gone, const EngineOptions& options) {
  const EngineOption* option = options.find(gone.name);
  return !gone.after && option != nullptr && option->most_values == 0 &&
         has({"false", "off", "no", "0"}, lower_case(split(gone.before.value(), " =").back()));
}

std::string cost_of(const Difference& each, const SearchGround& ground) {
  if (each.is_as_meant || was_switched_off(each, ground.options)) return "";
  for (const auto& [pattern, sentence] : ground.guide.costs) {
    if (matches_any({pattern}, each.subject())) return replace_all(sentence, "$VALUE", each.value);
  }
  if (!each.after)
    return fmt::format("It does without {}.", each.is_variable ? each.name : *each.before);
  if (!each.before || sizes_launch(each.name, ground)) return "";
  return fmt::format("It runs with {}, and not with {}.", *each.after, *each.before);
}

}  // namespace

std::string Difference::subject() const {
  if (!after) return "!" + name;
  if (is_variable) return name + "=" + value;
  return value.empty() ? name : name + " " + value;
}

std::vector<Difference> differences(const Draft& launch, const Draft& draft,
                                    const EngineOptions& options) {
  std::vector<Difference> all;
  for (const Argument& before : launch.arguments) {
    const auto after = std::ranges::find(draft.arguments, before.origin, &Argument::origin);
    if (after == draft.arguments.end()) {
      all.push_back(difference_between(&before, nullptr, options));
    } else if (after->words() != before.words()) {
      all.push_back(difference_between(&before, &*after, options));
    }
  }
  for (const Argument& after : draft.arguments) {
    const bool is_new =
        !after.origin && std::ranges::count(launch.arguments, after.words(), &Argument::words) == 0;
    if (is_new) all.push_back(difference_between(nullptr, &after, options));
  }
  for (const auto& [name, value] : draft.variables) {
    const auto old = launch.variable(name);
    if (old == value) continue;
    Difference& each = all.emplace_back(
        Difference{.name = name, .is_variable = true, .value = value.value_or("")});
    if (old) each.before = name + "=" + *old;
    if (value) each.after = name + "=" + *value;
  }
  return all;
}

bool matches_any(const Strings& patterns, const std::string& text) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  });
}

// Without its key a server is open to all, and without its list of GPUs it takes other people's.
bool is_kept(const std::string& name, const FixGuide& guide) {
  return matches_any(guide.kept, name) || labels_a_secret(name) ||
         name.ends_with("_VISIBLE_DEVICES");
}

bool is_permitted(const std::vector<Difference>& differences, const FixGuide& guide) {
  return std::ranges::none_of(differences, [&](const Difference& each) {
    if (!each.after) return is_kept(each.name, guide);
    return matches_any(guide.never, each.subject()) || matches_any(guide.never, each.name);
  });
}

std::string instructions(const std::vector<Difference>& differences) {
  Strings steps;
  for (const Difference& each : differences) steps.push_back(instruction_for(each));
  if (steps.empty()) return "";
  if (steps.size() > 1) steps.back().insert(0, "and ");
  std::string text = join(steps, ", ") + ".";
  return text.replace(0, 1, upper_case(text.substr(0, 1)));
}

Strings costs_of(const std::vector<Difference>& differences, const SearchGround& ground) {
  Strings costs;
  for (const Difference& each : differences) {
    if (has_moved(each, differences)) continue;
    if (const std::string cost = cost_of(each, ground); !cost.empty()) add_once(costs, cost);
  }
  return costs;
}

}  // namespace archreg
