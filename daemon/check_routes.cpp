#include "daemon/check_routes.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "check/plain_arguments.hpp"
#include "client/daemon_client.hpp"
#include "config/options.hpp"
#include "model/skeleton_archive.hpp"
#include "support/byte_size.hpp"

namespace archreg {
namespace {

Parameters check_parameters(const HttpRequest& request) {
  return {request,
          {"plugin", "require", "format", "depth", "argument", "device", "devices", "memory_budget",
           "shm_size", "engine", "name", "allow", "verdict", "fix_budget", "variable"}};
}

std::optional<std::uint64_t> size_parameter(const Parameters& parameters, const char* name) {
  const std::string text = parameters.last(name);
  if (text.empty()) return std::nullopt;
  if (const auto size = parse_byte_size(text)) return size;
  throw UsageError(fmt::format("{}: expected a size with its unit, such as 80GiB", name));
}

CheckQueue::Terms terms_from(const Parameters& parameters) {
  CheckQueue::Terms terms{parameters.all("require"),
                          parameters.last("plugin"),
                          parameters.last("engine"),
                          {parameters.all("argument")},
                          allowances_in(parameters)};
  check_question({"any", terms.required_capabilities, terms.plugin});
  if (!parameters.all("format").empty())
    throw UsageError("format: a rehearsal tells that from the files");
  RehearsalTerms& rehearsal = terms.rehearsal;
  if (!rehearsal.arguments.empty() && !rehearsal.arguments[0].starts_with('-')) {
    throw UsageError("argument: the first must be an option");
  }
  refuse_code_and_files(rehearsal.arguments);
  if (const std::string name = parameters.last("device"); !name.empty())
    rehearsal.gpu = parse_gpu(name);
  if (const std::string count = parameters.last("devices"); !count.empty())
    rehearsal.devices = parse_device_count(count, "devices");
  rehearsal.memory_budget = size_parameter(parameters, "memory_budget");
  rehearsal.shared_memory = size_parameter(parameters, "shm_size");
  if (const std::string seconds = parameters.last("fix_budget"); !seconds.empty()) {
    Settings asked;
    find_option("fix_budget")->apply(asked, {.text = seconds, .origin = "fix_budget"});
    terms.fix_budget = asked.fix_budget;
  }
  terms.variables = parameters.all("variable");
  return terms;
}

HttpResponse with_retry_after(HttpResponse response) {
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

Allowances allowances_in(const Parameters& parameters) {
  return parse_allowances(join(parameters.all("allow"), ","), "allow");
}

bool asks_for_rehearsal(const HttpRequest& request) {
  const std::string depth = check_parameters(request).last("depth");
  if (!has({"", "architecture", "load"}, depth))
    throw UsageError("depth: expected architecture or load");
  return depth == "load";
}

HttpResponse submit_check(const HttpRequest& request, CheckQueue* checks) {
  if (checks == nullptr)
    return problem(409, "this daemon rehearses nothing for its clients; start it with --keep-warm");
  const Parameters parameters = check_parameters(request);
  const std::string name = parameters.all("name").empty() ? "model" : parameters.last("name");
  if (!is_plain_path(name) || contains(name, "/"))
    throw UsageError("name: expected the name of a folder, and no path");
  const auto id = checks->submit(
      {std::string(request.body), label_of_sent_model(name), terms_from(parameters)});
  if (!id) {
    return with_retry_after(
        problem(429, fmt::format("the queue is at its limit of {} checks or {} MiB; try again",
                                 CheckQueue::most_waiting, CheckQueue::most_waiting_bytes >> 20)));
  }
  const std::string location = std::string(check_outcome_path) + *id;
  return {.status = 202,
          .body = json_text({{"schema", json_schema}, {"location", location}}) + "\n",
          .headers = {{"Location", location}}};
}

HttpResponse outcome_of_check(const HttpRequest& request, const CheckQueue* checks) {
  using Kind = CheckQueue::Outcome::Kind;
  const std::string id(request.path().substr(check_outcome_path.size()));
  const auto outcome = checks != nullptr ? checks->outcome(id) : std::nullopt;
  if (!outcome)
    return problem(404,
                   "there is no such check, as after a restart or a reload; send the model again");
  if (outcome->kind == Kind::answered) return {.body = outcome->text + "\n"};
  if (outcome->kind != Kind::waiting)
    return problem(outcome->kind == Kind::refused ? 400 : 500, outcome->text);
  return with_retry_after(
      problem(503, outcome->text, {{"phase", outcome->text}, {"plugin", nullptr}}));
}

}  // namespace archreg
