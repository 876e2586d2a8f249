#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "registry/client/daemon_client.hpp"
#include "registry/model/verdict.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/trace.hpp"
#include "tools/cli/commands.hpp"
#include "tools/text/answer_text.hpp"

namespace archreg::commands {
namespace {

Model read_stream(int descriptor, const std::string& label) {
  std::string text;
  while (text.size() <= largest_config && read_some(descriptor, text)) {
    if (text.starts_with("GGUF")) throw UsageError("a GGUF must be given as a file, not a stream");
  }
  if (text.size() <= largest_config && errno != 0) {
    throw UsageError("cannot read " + label + ": " + error_text(errno));
  }
  return read_model_config(std::move(text), label);
}

Model read_operand(const Invocation& call) {
  const std::string& name = call.line.operands[0];
  const TraceSpan span("model", "read", name);
  if (name == "-") return read_stream(STDIN_FILENO, "stdin");
  // As from a shell's <(curl ...).
  if (struct stat status{}; stat(name.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) {
    return read_stream(open_for_reading(name).get(), name);
  }
  return read_model(name, call.environment);
}

Json judge_in_process(const Invocation& call, const Model& model, const Question& terms) {
  const auto registry = call.open_registry();
  const std::vector<Plugin> plugins = registry->checked_plugins();
  for (Requests requests = requests_for(model);;) {
    const Catalog catalog = call.scan(*registry, plugins, requests, model.format);
    const Answer answer = judge_model(model, terms, catalog);
    if (answer.waiting_for == nullptr) return verdict_json(model, answer);
    if (has(requests, answer.request)) {
      throw Error(answer.waiting_for->plugin.id + " gave no answer for " + answer.architecture);
    }
    requests.push_back(answer.request);
  }
}

}  // namespace

int check(const Invocation& call) {
  const Question terms{"any", call.line.required_capabilities, call.settings.plugin};
  check_question(terms);
  const Model model = read_operand(call);
  Json verdict;
  if (model.problem) {
    verdict = verdict_json(model, judge_problem(model));
  } else if (call.settings.server.empty()) {
    verdict = judge_in_process(call, model, terms);
  } else {
    verdict = call.ask_daemon(
        check_request(essence_of(model), model.format, terms.required_capabilities, terms.plugin));
    verdict["model"] = model_json(model);
  }
  call.print(verdict, print_verdict);
  return exit_code_for(verdict);
}

}  // namespace archreg::commands
