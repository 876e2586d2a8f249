#include "cli/daemon_checks.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/control.hpp"
#include "check/judgement.hpp"
#include "check/names.hpp"
#include "check/search_json.hpp"
#include "diagnosis/engine_program.hpp"
#include "model/skeleton_archive.hpp"
#include "model/store_server.hpp"
#include "registry/discovery.hpp"
#include "support/files.hpp"
#include "support/secrets.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_request_body = 16 << 20;

// Engines sometimes draw conclusions from the folder's name, so that alone is sent.
std::string folder_name_of(const Skeleton& skeleton) {
  const std::string name = file_name(skeleton.root);
  return is_plain_path(name) ? name : "model";
}

// Compressing takes longer than sending, so no more is done than it takes to fit.
std::string body_for(const Candidate& candidate) {
  if (candidate.model.lone_config) return *candidate.model.lone_config;
  for (const int effort : {0, 1, 9}) {
    std::string body = archive_of(*candidate.skeleton, effort);
    if (body.size() <= largest_request_body) return body;
  }
  return "";
}

std::string allow_parameter(const Allowances& allowances) {
  return allowances.empty() ? "" : "&allow=" + join(names_of(allowances), ",");
}

std::string rehearsal_target(const Invocation& call, const CheckOptions& options,
                             const Manifests& adapters, const std::string& name) {
  std::string target = "/v1/check?depth=load";
  const auto add = [&](const char* key, const std::string& value) {
    target += fmt::format("&{}={}", key, url_encode(value));
  };
  const RehearsalTerms& terms = options.terms;
  add("name", name);
  add("plugin", call.settings.plugin);
  add("engine", options.engine_kind);
  for (const std::string& each : call.line.required_capabilities) add("require", each);
  for (const std::string& each : terms.arguments) add("argument", each);
  if (terms.gpu) add("device", terms.gpu->name);
  if (terms.devices) add("devices", std::to_string(*terms.devices));
  if (terms.memory_budget) add("memory_budget", fmt::format("{}B", *terms.memory_budget));
  if (terms.shared_memory) add("shm_size", fmt::format("{}B", *terms.shared_memory));
  if (const auto seconds = options.is_for_record ? std::optional(0.0) : call.settings.fix_budget)
    add("fix_budget", fmt::format("{}", *seconds));
  for (const auto& adapter : adapters) {
    for (const std::string& each : engine_variables(*adapter, call.environment))
      add("variable", each);
  }
  return target;
}

void rename_in(Json& value, const std::string& from, const std::string& to) {
  if (value.is_string()) value = replace_all(value.get<std::string>(), from, to);
  if (!value.is_structured()) return;
  for (Json& item : value) rename_in(item, from, to);
}

// The daemon does not know the client's secrets. A fix's command has stand-ins for them already.
void mask_diagnoses(Json& value, const Secrets& secrets, bool is_inside = false) {
  if (value.is_string() && is_inside) value = secrets.masked(value.get<std::string>());
  if (!value.is_structured()) return;
  for (const auto& [key, item] : value.items()) {
    if (key != "command") mask_diagnoses(item, secrets, is_inside || key == "diagnosis");
  }
}

// The daemon knows neither the client's launch nor its path to the model.
void make_fixes_own(Json& answer, const std::function<LaunchLead(const Strings&)>& lead_after,
                    const Environment& environment) {
  const auto make_own = [&](Json& holder) {
    if (!member(member(holder, "diagnosis"), "fix").contains("program")) return;
    Json& fix = holder["diagnosis"]["fix"];
    LaunchAttempt attempt{fix.at("arguments").get<Strings>()};
    for (const auto& [name, value] : fix.at("environment").items())
      attempt.variables[name] = value.is_null() ? std::nullopt : std::optional(plain_text(value));
    const LaunchLead lead = lead_after(fix["program"].get<Strings>());
    fix.erase("program");
    fix.update(launch_json(show_launch(lead, attempt, environment)));
  };
  make_own(answer);
  if (!answer.contains("results")) return;
  for (Json& result : answer["results"]) make_own(result);
}

}  // namespace

bool daemon_keeps_warm(const Invocation& call) {
  return member(call.ask_daemon({"/version"}), "keeps_warm") == true;
}

std::vector<Json> answers_of_daemon(const Invocation& call, const CheckOptions& options,
                                    const Allowances& allowances,
                                    const std::vector<Candidate>& candidates,
                                    const Strings& names) {
  const bool sends_models = std::ranges::any_of(
      candidates, [](const Candidate& each) { return each.skeleton != nullptr; });
  const Manifests adapters =
      sends_models ? find_adapters(call.settings, Installation::of_this_program()) : Manifests{};
  // All are sent before any is waited for, so that the daemon can rehearse them side by side.
  Strings locations;
  for (const Candidate& each : candidates) {
    if (each.skeleton && each.model.launch && options.terms.arguments.empty() &&
        (each.model.launch->has_other_files() || may_need_stores_build(each.model))) {
      throw UsageError(
          "a daemon cannot judge this model as its store starts it; leave out --server");
    }
    std::string body = each.skeleton ? body_for(each) : "";
    locations.push_back(
        body.empty()
            ? ""
            : member_text(call.ask_daemon({rehearsal_target(call, options, adapters,
                                                            folder_name_of(*each.skeleton)) +
                                               allow_parameter(allowances),
                                           std::move(body)}),
                          "location"));
  }
  std::vector<Json> answers;
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const auto& [model, skeleton] = candidates[index];
    Json& answer = answers.emplace_back();
    if (skeleton && locations[index].empty()) {
      answer = {{"schema", json_schema},
                {"error",
                 "its skeleton is over the daemon's limit of 16 MiB; check it without --server"}};
      continue;
    }
    if (skeleton) {
      try {
        answer = call.ask_daemon({"/v1/checks/" + url_encode(file_name(locations[index]))});
      } catch (const UsageError& error) {
        answer = {{"schema", json_schema}, {"error", error.what()}};
      }
      rename_in(answer, label_of_sent_model(folder_name_of(*skeleton)), skeleton->root);
      const auto lead_after = [&](const Strings& program) {
        const auto engine = engine_program(program, adapters).engine;
        return options.launch_lead ? *options.launch_lead
                                   : lead_for(names.at(index), model, engine ? *engine : Manifest(),
                                              {.command = program}, call.environment);
      };
      make_fixes_own(answer, lead_after, call.environment);
      mask_diagnoses(answer, Secrets(call.environment));
    } else if (model.problem) {
      answer = options.rehearses ? judgement_json(model, judge_broken_files(model, allowances))
                                 : name_answer_json(model, judge_problem(model));
    } else {
      DaemonRequest request = check_request(essence_of(model), model.format,
                                            call.line.required_capabilities, call.settings.plugin);
      if (options.rehearses) request.target += "&verdict=true" + allow_parameter(allowances);
      answer = call.ask_daemon(request);
    }
    if (answer.contains("error")) continue;
    if (options.rehearses && !answer.contains("verdict") && !answer.contains("depth"))
      throw Error("the daemon is of an older archreg, which gives no verdict; update it");
    answer["model"] = model_json(model);
  }
  return answers;
}

}  // namespace archreg
