#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "registry/client/daemon_client.hpp"
#include "registry/discovery.hpp"
#include "registry/model/skeleton_archive.hpp"
#include "registry/model/verdict.hpp"
#include "registry/rehearsal/launch.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/model_operand.hpp"
#include "tools/text/progress_line.hpp"
#include "tools/text/verdict_text.hpp"

namespace archreg::commands {
namespace {

// A launch is judged by its own engine alone. A program that is named by its path is that engine;
// a bare name yields to an engine of its kind in the settings.
void choose_engine(const Launch& launch, const Environment& environment, Settings& settings) {
  const std::string kind = lower_case(launch.manifest->kind);
  std::erase_if(settings.engines, [&](const NamedSource& each) { return each.kind != kind; });
  settings.plugin_dirs.clear();
  settings.plugin_files.clear();
  const auto program = environment.find_program(launch.program);
  const bool is_there = program && exists(*program);
  if (!settings.engines.empty() && !(is_there && contains(launch.program, "/"))) return;
  if (!is_there) {
    throw UsageError(fmt::format("{} is not found; name where it is with --engine {}=PATH",
                                 launch.program, kind));
  }
  settings.engines = {{.kind = kind, .path = absolute_path(*program), .origin = "the launch"}};
  settings.origins["engines"] = "the launch";
}

void take_launch(Invocation& call) {
  const Launch launch = parse_launch(call.line.check.launch,
                                     find_adapters(call.settings, Installation::of_this_program()));
  call.line.operands = {launch.model};
  call.line.check.terms.arguments = launch.arguments;
  for (const auto& [name, value] : Environment(launch.variables)) {
    call.settings.env[name] = value;
    call.environment.set(name, value);
  }
  // A launch that does not itself trust the model's code would be refused for want of it.
  const auto gives_trust = [](const std::string& word) {
    return replace_all(word, "_", "-") == "--trust-remote-code";
  };
  if (std::ranges::none_of(launch.arguments, gives_trust))
    call.line.check.terms.code = ModelCode::left_out;
  if (call.settings.server.empty()) choose_engine(launch, call.environment, call.settings);
}

// archreg finds a model from a file in its folder, or a GGUF from its folder. Engines do not.
void refuse_indirect_model(const std::string& name, const Model& model) {
  const bool is_gguf = model.format == "gguf";
  const bool is_direct = exists(name)
                             ? model.path == absolute_path(name) &&
                                   (is_gguf || is_folder(name) || is_skeleton_archive(name))
                             : !is_gguf;
  if (is_direct || model.problem) return;
  throw UsageError(
      fmt::format("an engine does not take {} as its model; the launch must name {}", name,
                  is_gguf || is_folder(model.path) ? model.path : parent_folder(model.path)));
}

void save_skeleton(const Candidate& candidate, const std::string& file) {
  if (!candidate.skeleton) {
    return print_notice("warning: no skeleton was saved, since the model cannot be read");
  }
  replace_file(absolute_path(file), archive_of(*candidate.skeleton));
}

Json verdict_of_daemon(const Invocation& call, const Model& model, const Question& question) {
  if (model.problem) return verdict_json(model, judge_problem(model));
  Json verdict = call.ask_daemon(check_request(essence_of(model), model.format,
                                               question.required_capabilities, question.plugin));
  verdict["model"] = model_json(model);
  return verdict;
}

std::vector<Json> judge(const Invocation& call, std::vector<Candidate> candidates,
                        const Question& question) {
  const auto is_settled = [](const Candidate& each) { return each.model.problem.has_value(); };
  std::vector<Json> verdicts;
  if (!call.settings.server.empty() || std::ranges::all_of(candidates, is_settled)) {
    for (const Candidate& each : candidates) {
      verdicts.push_back(verdict_of_daemon(call, each.model, question));
    }
    return verdicts;
  }
  const auto registry = call.open_registry();
  std::optional<ProgressLine> progress(std::in_place, call.environment);
  ModelChecker checker(*registry, question, call.line.check.terms,
                       [&](const Registry::Progress& now) { progress->show(now.text()); });
  verdicts = checker.check(std::move(candidates));
  progress.reset();
  if (!checker.cache_warning().empty()) print_notice("warning: " + checker.cache_warning());
  return verdicts;
}

bool is_doubtful(const Json& result) {
  const Json& stages = member(member(result, "rehearsal"), "stages");
  return member(member(result, "diagnosis"), "severity") == "warning" ||
         std::ranges::count(stages, "not_judged") > 0;
}

int exit_code_of(const Json& verdict, bool is_strict) {
  if (verdict.contains("error")) return exit_usage;
  const ExitCode code = exit_code_for(verdict);
  const bool is_gated = is_strict && std::ranges::any_of(member(verdict, "results"), is_doubtful);
  return code == exit_supported && is_gated ? exit_failed : code;
}

}  // namespace

int check(const Invocation& given) {
  Invocation call = given;
  if (!call.line.check.launch.empty()) take_launch(call);
  const CheckOptions& options = call.line.check;
  const Strings& names = call.line.operands;
  const Question question{"any", call.line.required_capabilities, call.settings.plugin};
  check_question(question);
  const bool rehearses = options.rehearses && call.settings.server.empty();
  if (options.rehearses && !rehearses) {
    print_notice(
        "the daemon judges only the architecture; leave out --server to rehearse the load");
  }

  // Among several models, one that cannot be found spoils no other.
  std::vector<Json> verdicts(names.size());
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < names.size(); ++index) {
    try {
      Candidate candidate = read_candidate(names[index], call.environment, options.terms.code,
                                           rehearses || !options.skeleton_file.empty());
      if (!options.launch.empty()) refuse_indirect_model(names[index], candidate.model);
      if (!options.skeleton_file.empty()) save_skeleton(candidate, options.skeleton_file);
      if (!rehearses) candidate.skeleton.reset();
      if (candidate.skeleton) candidate.model.problem.reset();  // It stays among the flaws.
      candidates.push_back(std::move(candidate));
    } catch (const UsageError& error) {
      if (names.size() == 1) throw;
      verdicts[index] = {{"schema", json_schema}, {"error", error.what()}};
    }
  }
  auto open = verdicts.begin();
  for (Json& verdict : judge(call, std::move(candidates), question)) {
    open = std::find(open, verdicts.end(), nullptr);
    *open = std::move(verdict);
  }

  const Json document =
      names.size() == 1 ? verdicts[0] : Json{{"schema", json_schema}, {"models", verdicts}};
  call.print(document, [&](Terminal& out, const Json&) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (index > 0) out.line();
      print_verdict(out, verdicts[index], names[index], options.is_verbose);
    }
  });
  int code = exit_supported;
  for (const Json& each : verdicts) code = std::max(code, exit_code_of(each, options.is_strict));
  const bool is_unrehearsed = options.is_strict && options.rehearses && !rehearses;
  return code == exit_supported && is_unrehearsed ? exit_failed : code;
}

}  // namespace archreg::commands
