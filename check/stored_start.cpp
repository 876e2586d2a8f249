#include "check/stored_start.hpp"

#include <fmt/format.h>

#include "model/store_server.hpp"

namespace archreg {
namespace {

bool is_bundled_with_store(const Plugin& plugin) {
  return plugin.is_engine() && has(plugin.manifest->bundled_with, store_program);
}

// Why the store's own build need not refuse as well; empty if it would.
std::string doubt_about(const Diagnosis& refusal, const Model& model, const Plugin& engine) {
  if (is_stores_build(engine.path)) return "";
  if (may_be_about_stores_form(model, refusal))
    return "its own build translates such files as it loads them";
  return is_about_stores_option(refusal) ? "this build lacks an option that it gives its own" : "";
}

void leave_chats_to_store(Rehearsal& rehearsal) {
  if (!rehearsal.has(Stage::serving) || rehearsal.refusal || rehearsal.breakage) return;
  rehearsal[Stage::serving] = {
      .state = StageState::skipped,
      .reason = fmt::format("{} renders this model's chats itself", store_name),
      .is_waived = true};
  rehearsal.serving = {};
  std::erase_if(rehearsal.warnings, is_serving_fault);
}

}  // namespace

Strings stored_arguments(const Model& model, const RehearsalTerms& terms,
                         const std::vector<Plugin>& plugins, const Environment& environment) {
  if (!terms.arguments.empty() || std::ranges::none_of(plugins, is_bundled_with_store)) return {};
  const std::uint64_t each = terms.gpu ? terms.memory_budget.value_or(terms.gpu->memory_bytes) : 0;
  return store_arguments(model, each * terms.devices.value_or(1), environment);
}

void judge_as_stored_start(const Model& model, Result& name, Rehearsal& rehearsal) {
  const Plugin& engine = name.source->plugin;
  if (!model.launch || !is_bundled_with_store(engine)) return;
  const StoredLaunch& launch = *model.launch;
  const std::string doubt = rehearsal.refusal ? doubt_about(*rehearsal.refusal, model, engine) : "";
  if (!doubt.empty()) {
    return rehearsal.withdraw_blame(
        {.cause = Cause::not_judged,
         .summary = fmt::format("This {} refuses the model, but {} may run it: {}.", engine.kind,
                                store_name, doubt),
         .remedy = fmt::format(
             "Ask {}'s own build, with --engine {}=PATH and the path of the {} program.",
             store_name, engine.kind, store_program)},
        fmt::format("only {}'s own build can tell", store_name));
  }
  // A translated name is not in the build's own table.
  if (name.status == Status::unsupported && rehearsal.has_passed(Stage::build)) {
    name.status = Status::supported;
    name.diagnosis.reset();
  }
  if (launch.renders_chats) leave_chats_to_store(rehearsal);
  if (launch.uses_draft() && launch.draft.size() > 1 && !rehearsal.refusal && !rehearsal.breakage) {
    rehearsal.breakage = {
        .cause = Cause::not_judged,
        .culprit = launch.draft[0],
        .summary = "The model's draft is split into several files, and was not rehearsed.",
        .remedy = "Try a real start. To go on without knowing, give --allow not-judged."};
  }
}

void explain_stores_form(const Model& model, const Plugin& engine, Rehearsal& rehearsal) {
  if (!rehearsal.refusal || !is_bundled_with_store(engine) || is_stores_build(engine.path) ||
      !may_be_about_stores_form(model, *rehearsal.refusal)) {
    return;
  }
  rehearsal.refusal->remedy = fmt::format(
      "The file is {0}'s, and may be in a form that only its own build loads. Run it with {0}, or "
      "use a GGUF that was converted for {1}.",
      store_name, engine.kind);
}

}  // namespace archreg
