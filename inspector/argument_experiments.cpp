#include "inspector/argument_experiments.hpp"

#include <fmt/format.h>

#include <set>

#include "diagnosis/rules.hpp"

namespace archreg {
namespace {

constexpr std::size_t most_flags_tried = 24;

// Each flag with the values that follow it. A negative number is a value.
std::vector<Strings> group_by_flag(const Strings& arguments) {
  std::vector<Strings> groups;
  for (const std::string& word : arguments) {
    if (groups.empty() || (word.starts_with('-') && !parse_number<double>(word))) {
      groups.emplace_back();
    }
    groups.back().push_back(word);
  }
  return groups;
}

// The request whose key is N lacks group N. The last one has no arguments at all.
Requests variants_of(const Rehearse& whole, const std::vector<Strings>& groups) {
  Requests variants;
  const bool tries_each = groups.size() > 1 && groups.size() <= most_flags_tried;
  for (std::size_t left_out = tries_each ? 0 : groups.size(); left_out <= groups.size();
       ++left_out) {
    Rehearse variant = whole;
    variant.key = std::to_string(left_out);
    variant.arguments.clear();
    for (std::size_t index = 0; index < groups.size() && left_out < groups.size(); ++index) {
      if (index != left_out)
        std::ranges::copy(groups[index], std::back_inserter(variant.arguments));
    }
    variants.emplace_back(std::move(variant));
  }
  return variants;
}

std::set<std::string> keys_that_pass(const Requests& variants, Stage stage, const Plugin& plugin,
                                     const InspectionContext& context) {
  std::set<std::string> keys;
  const auto take = [&](const std::optional<Replies>& replies) {
    if (!replies) return;
    for (const Exchange& exchange : replies->others) {
      const auto& stages = exchange.run->transcript.rehearsal.stages;
      if (std::holds_alternative<Rehearsed>(exchange.reply) && stages.contains(stage) &&
          stages.at(stage).state == StageState::passed) {
        keys.insert(std::get<Rehearse>(exchange.request).key);
      }
    }
  };
  if (plugin.runtime().describes_on_request) {
    take(ForkingRunner(plugin, context).ask(variants));
  } else {
    for (const Request& variant : variants) take(OneShotRunner(plugin, context).ask({variant}));
  }
  return keys;
}

}  // namespace

void blame_arguments(const Exchange& refusal, const Plugin& plugin,
                     const InspectionContext& context, Diagnosis& diagnosis) {
  const auto& request = std::get<Rehearse>(refusal.request);
  const RehearsalReport& report = refusal.run->transcript.rehearsal;
  const auto stage = report.current_stage();
  // A draft model that is at fault also goes with its argument, which proves nothing new.
  if (request.arguments.empty() || !stage || !report.part.empty() ||
      context.settings.experiment_budget == 0 || refusal.ending().limit != Limit::none) {
    return;
  }
  const std::vector<Strings> groups = group_by_flag(request.arguments);
  const std::set<std::string> passing =
      keys_that_pass(variants_of(request, groups), *stage, plugin, context);
  if (!passing.contains(std::to_string(groups.size()))) return;

  Strings guilty;
  for (std::size_t index = 0; index < groups.size(); ++index) {
    if (passing.contains(std::to_string(index))) guilty.push_back(join(groups[index], " "));
  }
  if (guilty.empty()) guilty.push_back(join(request.arguments, " "));
  diagnosis.cause = Cause::invalid_argument;
  diagnosis.culprit = join(guilty, " with ");
  diagnosis.summary =
      fmt::format("It does not start with {}. {}", diagnosis.culprit, diagnosis.summary);
  diagnosis.remedy = fmt::format("Change {}, or leave it out.", join(guilty, " or "));
  diagnosis.facts["proof"] = "the same rehearsal passes without " + join(guilty, ", or without ");
  diagnosis.proven = true;
  if (contains(diagnosis.culprit, report.argument)) rules::name_argument(report, diagnosis);
}

}  // namespace archreg
