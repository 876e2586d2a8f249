#include "check/search/engine_options.hpp"

#include <limits>

namespace archreg {
namespace {

std::string dashed(const std::string& flag) { return replace_all(flag, "_", "-"); }

// As in "--tensor-parallel-size,-tp 1" and "--dtype 1 auto,half".
std::optional<EngineOption> parse_engine_option(const std::string& text) {
  const Strings fields = split(text, " ");
  if (fields.size() < 2) return std::nullopt;
  EngineOption option{split(fields[0], ",")};
  if (option.names.empty()) return std::nullopt;
  std::ranges::stable_partition(option.names,
                                [](const std::string& name) { return name.starts_with("--"); });
  const std::string& count = fields[1];
  option.least_values = parse_number<std::size_t>(count).value_or(count == "+" ? 1 : 0);
  option.most_values = count == "?" ? 1 : option.least_values;
  if (count == "+" || count == "*") option.most_values = std::numeric_limits<std::size_t>::max();
  if (fields.size() > 2) option.choices = split(fields[2], ",");
  return option;
}

}  // namespace

EngineOptions::EngineOptions(const FixGuide& guide, const Trials& trials) {
  for (const Trial& trial : trials) {
    for (const std::string& text : trial.rehearsal.leads.options) {
      if (auto option = parse_engine_option(text)) add(std::move(*option));
    }
  }
  were_reported_ = !options_.empty();
  for (const Strings& names : {guide.context, guide.concurrency, guide.device_list}) add({names});
  for (const Strings& names : guide.splits) add({names});
  for (const Strings& names : guide.aliases) add({.names = names, .least_values = 0});
}

// Of one that is known, only choices are taken: an adapter may tell those once they matter.
void EngineOptions::add(EngineOption option) {
  for (const std::string& name : option.names) {
    const auto known = by_name_.find(dashed(name));
    if (known == by_name_.end()) continue;
    if (!option.choices.empty()) options_[known->second].choices = std::move(option.choices);
    return;
  }
  if (option.names.empty()) return;
  for (const std::string& name : option.names) by_name_[dashed(name)] = options_.size();
  options_.push_back(std::move(option));
}

const EngineOption* EngineOptions::find(const std::string& flag) const {
  const auto found = by_name_.find(dashed(flag.substr(0, flag.find('.'))));
  return found != by_name_.end() ? &options_[found->second] : nullptr;
}

std::string EngineOptions::name_of(const std::string& flag) const {
  if (const EngineOption* option = find(flag))
    return option->names[0] + flag.substr(std::min(flag.find('.'), flag.size()));
  std::string start = dashed(flag);
  if (!were_reported_ || !start.starts_with("--")) return start;
  Strings names;
  for (auto each = by_name_.lower_bound(start);
       each != by_name_.end() && each->first.starts_with(start); ++each) {
    add_once(names, options_[each->second].names[0]);
  }
  return names.size() == 1 ? names[0] : start;
}

}  // namespace archreg
