#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/text/answer_text.hpp"
#include "client/daemon_client.hpp"
#include "registry/catalog/answer_json.hpp"
#include "registry/discovery.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg::commands {

int query(const Invocation& call) {
  const Question question{call.line.operands[0], call.line.required_capabilities,
                          call.settings.plugin};
  check_question(question);
  Json answer;
  if (call.settings.server.empty()) {
    const auto registry = call.open_registry();
    answer = answer_json(
        call.scan(*registry, registry->checked_plugins(), {question.request()}).answer(question));
  } else {
    answer = call.ask_daemon(
        query_request(question.architecture, question.required_capabilities, question.plugin));
  }
  call.print(answer, [&](Terminal& out, const Json&) {
    print_answer(out, answer, call.line.check.is_verbose);
  });
  return exit_code_for(answer);
}

Json list_document(const Invocation& call) {
  const std::string& id = call.settings.plugin;
  if (!call.settings.server.empty()) return call.ask_daemon(list_request(id));
  const auto registry = call.open_registry();
  return list_json(call.scan(*registry, registry->checked_plugins()), id);
}

int list(const Invocation& call) {
  call.print(list_document(call), print_list);
  return 0;
}

int inspect(const Invocation& call) {
  const std::string& given = call.line.operands[0];
  if (!exists(given) && errno != EACCES) throw UsageError(given + " does not exist");
  const Catalog catalog = call.scan(*call.open_registry(), {native_plugin(absolute_path(given))});
  const Json inspection = inspection_json(catalog.plugins().front());
  call.print(inspection, print_inspection);
  return exit_code_for(inspection);
}

}  // namespace archreg::commands
