#include "check/verdict.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

using Kind = Verdict::Kind;

// Something that counts against `starts`, unless its excuse is allowed.
struct Shortfall {
  Kind kind;
  Status status;
  std::optional<Diagnosis> diagnosis;
  std::optional<Allowance> excuse;
  bool is_own_limit = false;
};

Shortfall unjudged(Diagnosis diagnosis) {
  return {Kind::not_judged, Status::undetermined, std::move(diagnosis), Allowance::not_judged};
}

Shortfall serving_noise(Diagnosis diagnosis) {
  return {Kind::serves_wrongly, Status::failed, std::move(diagnosis), Allowance::serves_wrongly};
}

// The stages in one state, and the reason of the first.
struct StageGroup {
  Strings names;
  std::string reason;
  bool is_all = true;

  std::string title() const {
    if (is_all) return "any stage";
    return fmt::format("the {} stage{}", join(names, " and "), names.size() == 1 ? "" : "s");
  }
};

StageGroup stages_in(const Findings& findings, StageState state) {
  StageGroup group;
  for (std::size_t index = 0; findings.stages && index < all_stages.size(); ++index) {
    const StageOutcome& stage = findings.stages->at(index);
    if (stage.is_absent) continue;
    if (stage.state != state || (state == StageState::skipped && stage.is_waived)) {
      group.is_all = false;
      continue;
    }
    if (group.names.empty()) group.reason = stage.reason;
    group.names.emplace_back(name_of(all_stages.at(index)));
  }
  return group;
}

Diagnosis absent_files(const StageGroup& skipped) {
  Strings files = skipped.names;
  if (files.size() > 1) std::erase(files, name_of(Stage::serving));  // It has none of its own.
  const std::string needs = join(files, " and ");
  return {
      .cause = Cause::missing_file,
      .culprit = needs,
      .summary = fmt::format("The engine cannot start without its {}: {}.", needs, skipped.reason),
      .remedy =
          "Download the missing files. To judge only those that are there, give "
          "--allow absent-files.",
      .facts = {{"stages_skipped", skipped.names}}};
}

Diagnosis limit_of_method(const StageGroup& open) {
  return {.cause = Cause::not_judged,
          .summary = fmt::format("archreg could not judge {}: {}.", open.title(), open.reason),
          .remedy =
              "Fix that if you can, or try a real start. To go on without knowing, give --allow "
              "not-judged.",
          .facts = {{"stages_not_judged", open.names}}};
}

// Of equally bad ones, the first gives the diagnosis.
std::vector<Shortfall> shortfalls_in(const Findings& findings) {
  std::vector<Shortfall> all;
  all.reserve(findings.objections.size());
  for (const auto& [status, diagnosis] : findings.objections) {
    all.push_back(
        {status == Status::undetermined ? Kind::not_judged : Kind::refused, status, diagnosis});
  }
  const auto has_any = [&](Kind kind) {
    return std::ranges::count(all, kind, &Shortfall::kind) > 0;
  };

  // The stages after a failed one are skipped too, though their files may be there.
  if (const StageGroup failed = stages_in(findings, StageState::failed); !failed.names.empty()) {
    if (!has_any(Kind::refused)) {
      all.push_back({Kind::refused, Status::failed,
                     Diagnosis{.summary = fmt::format("It failed in {}.", failed.title())}});
    }
  } else if (const auto skipped = stages_in(findings, StageState::skipped);
             !skipped.names.empty()) {
    all.push_back({Kind::refused, Status::failed, absent_files(skipped), Allowance::absent_files});
  }

  for (const Diagnosis& warning : findings.warnings) {
    if (warning.cause == Cause::weights_mismatch || warning.cause == Cause::corrupt_weights ||
        is_serving_fault(warning)) {
      all.push_back(serving_noise(warning));
    }
  }
  if (const StageGroup warned = stages_in(findings, StageState::warned);
      !warned.names.empty() && !has_any(Kind::serves_wrongly)) {
    all.push_back(serving_noise({.cause = Cause::weights_mismatch,
                                 .summary = "Some of the model's parameters get no value."}));
  }

  if (findings.own_limit) all.emplace_back(unjudged(*findings.own_limit)).is_own_limit = true;
  const StageGroup open = stages_in(findings, StageState::not_judged);
  const auto device = std::ranges::find(findings.warnings, Cause::no_device, &Diagnosis::cause);
  const bool lacks_device = device != findings.warnings.end();
  const bool is_explained =
      findings.own_limit || (lacks_device && findings.stages &&
                             std::ranges::any_of(*findings.stages, &StageOutcome::needs_device));
  if (open.names.size() == 1 && findings.close_call) {
    all.push_back(unjudged(*findings.close_call));
  } else if (!open.names.empty() && !is_explained) {
    all.push_back(unjudged(limit_of_method(open)));
  }
  if (lacks_device) all.push_back(unjudged(*device));
  if (findings.other_version)
    all.emplace_back(unjudged(*findings.other_version)).excuse = Allowance::other_version;
  if (findings.unread_values)
    all.emplace_back(unjudged(*findings.unread_values)).is_own_limit = true;
  return all;
}

}  // namespace

Verdict verdict_on(const Findings& findings, const Allowances& allowances) {
  Verdict verdict;
  std::vector<Shortfall> unasked;
  const auto add_warning = [&](const Diagnosis& diagnosis) {
    if (std::ranges::count(verdict.warnings, diagnosis.summary, &Diagnosis::summary) == 0)
      verdict.warnings.emplace_back(diagnosis).is_warning = true;
  };
  for (Shortfall& each : shortfalls_in(findings)) {
    if (allowances.contains(Allowance::no_chat) && each.excuse && needs_chat(*each.diagnosis))
      each.excuse = Allowance::no_chat;
    if (each.excuse && allowances.contains(*each.excuse)) {
      verdict.allowed.insert(*each.excuse);
    } else if (each.excuse && findings.unasked.contains(*each.excuse) && !each.is_own_limit) {
      unasked.push_back(std::move(each));
      continue;
    } else if (each.kind > verdict.kind) {
      verdict.kind = each.kind;
      verdict.status = each.status;
      verdict.diagnosis = each.diagnosis;
      if (verdict.diagnosis) verdict.diagnosis->is_warning = false;
    }
    if (each.excuse) add_warning(*each.diagnosis);
  }
  std::ranges::for_each(findings.warnings, add_warning);
  if (verdict.kind == Kind::starts && !verdict.warnings.empty())
    verdict.diagnosis = verdict.warnings.front();
  for (const Shortfall& each : unasked) {
    if (each.kind == Kind::not_judged) add_warning(*each.diagnosis);
  }
  verdict.is_about_name =
      findings.is_about_name || (!unasked.empty() && verdict.kind == Kind::starts);
  return verdict;
}

}  // namespace archreg
