#include "diagnosis/serving_story.hpp"

#include <fmt/format.h>

namespace archreg {
namespace {

using Outcome = TriedRequest::Outcome;
using Place = SeenToken::Place;

Diagnosis serving_fault(Diagnosis fault, const std::string& request) {
  fault.is_warning = true;
  fault.facts["stage"] = std::string(name_of(Stage::serving));
  fault.facts["request"] = request;
  return fault;
}

std::vector<SeenToken> tokens_at(const ServingReport& report, Place place) {
  std::vector<SeenToken> tokens;
  std::ranges::copy_if(report.tokens, std::back_inserter(tokens),
                       [&](const SeenToken& token) { return token.place == place; });
  return tokens;
}

std::string token_title(const SeenToken& token) {
  if (token.id < 0) return token.text;
  return token.text.empty() ? fmt::format("id {}", token.id)
                            : fmt::format("{} (id {})", token.text, token.id);
}

std::string template_title(const ServingReport& report) {
  return report.template_source.empty() ? "The chat template"
                                        : "The chat template in " + report.template_source;
}

std::string one_line(const std::string& message) { return join(split(message, " \t\r\n"), " "); }

std::string request_title(const TriedRequest& request) {
  if (request.name == "plain") return "a plain user message";
  if (request.name == "history") return "a second turn";
  if (request.name == "start") return "a trial that ends the server's start";
  return request.name == "system" ? "a request with a system message" : "a request with tools";
}

// Models that were trained without a system role, or for one turn, say so in their templates.
bool is_fault(const TriedRequest& request) {
  return request.outcome > Outcome::ignored &&
         (request.outcome != Outcome::refused || !has({"system", "history"}, request.name));
}

std::string failure_of(const TriedRequest& request) {
  const std::string title = request_title(request);
  if (request.outcome == Outcome::empty) return "leaves the user's words out of " + title;
  if (request.outcome == Outcome::unbounded) return "does not finish " + title;
  return (request.outcome == Outcome::refused ? "raises an error on " : "fails on ") + title;
}

std::optional<Diagnosis> failing_template(const ServingReport& report) {
  const auto request = std::ranges::find_if(report.requests, is_fault);
  if (request == report.requests.end()) return std::nullopt;
  std::string summary = template_title(report) + " " + failure_of(*request);
  if (!request->line.empty()) summary += ", at its line " + request->line;
  if (!request->message.empty()) summary += ": " + one_line(request->message);
  if (!summary.ends_with('.')) summary += '.';
  Diagnosis fault{.cause = Cause::invalid_template,
                  .culprit = report.template_source,
                  .summary = std::move(summary),
                  .remedy = "Correct that template, or replace it with the base model's."};
  if (request->name == "tools")
    fault.remedy = "Give the launch a template that takes tools, or start it without tool calls.";
  if (request->outcome == Outcome::empty && report.template_source.starts_with("--"))
    fault.remedy = "Give it a template's text or file. The engine does not take this for a name.";
  if (!report.template_source.empty()) fault.facts["template"] = report.template_source;
  if (const auto line = parse_number<std::int64_t>(request->line)) fault.facts["line"] = *line;
  return serving_fault(std::move(fault), request->name);
}

std::optional<Diagnosis> absent_template(const ServingReport& report) {
  if (report.serves != "completions" || report.chat_flags.empty()) return std::nullopt;
  const std::string flags = join(report.chat_flags, " and ");
  return serving_fault(
      {.cause = Cause::invalid_template,
       .culprit = report.chat_flags[0],
       .summary = fmt::format("The launch asks for chat with {}, but the model has no chat "
                              "template, so each chat request fails.",
                              flags),
       .remedy = fmt::format("Give it a chat template, or leave out {}.", flags)},
      "plain");
}

std::optional<Diagnosis> id_past_embeddings(const ServingReport& report, Place place) {
  const std::vector<SeenToken> tokens = tokens_at(report, place);
  const auto token = std::ranges::max_element(tokens, {}, &SeenToken::id);
  if (token == tokens.end() || !report.embeddings || token->id < *report.embeddings)
    return std::nullopt;
  const bool is_text = place == Place::text;
  return serving_fault(
      {.cause = Cause::tokenizer_mismatch,
       .culprit = token->text,
       .summary = fmt::format(
           "{} {}, but the model has embeddings for only {} tokens, so {} fails or gets noise.",
           is_text ? "The tokenizer has the token" : template_title(report) + " uses the token",
           token_title(*token), *report.embeddings, is_text ? "a request that holds it" : "a chat"),
       .remedy = "Use the tokenizer and template that this model was trained with. If tokens were "
                 "added, call resize_token_embeddings(), train, and save the model again.",
       .facts = {{"token", token->text},
                 {"token_id", token->id},
                 {"embeddings", *report.embeddings}}},
      is_text ? "completion" : "plain");
}

// Either sign alone occurs in published models: they pad their embeddings, and have stale ids.
std::optional<Diagnosis> smaller_tokenizer(const ServingReport& report) {
  const std::int64_t size = report.vocabulary.value_or(0);
  const std::int64_t rows = report.embeddings.value_or(0);
  const std::vector<SeenToken> stops = tokens_at(report, Place::stop);
  const auto stop = std::ranges::find_if(
      stops, [&](const SeenToken& token) { return token.id >= size && token.id < rows; });
  if (size == 0 || size > rows - rows / 10 || stop == stops.end()) return std::nullopt;
  return serving_fault(
      {.cause = Cause::tokenizer_mismatch,
       .culprit = "tokenizer",
       .summary = fmt::format("The tokenizer is another model's, so answers are noise: it has {} "
                              "tokens where the model has embeddings for {}, and it lacks the "
                              "model's end token, id {}.",
                              size, rows, stop->id),
       .remedy = "Use the tokenizer that this model was trained with.",
       .facts = {{"token_id", stop->id}, {"vocabulary", size}, {"embeddings", rows}}},
      "completion");
}

// Only a marker is evidence: after plain text, a model gives the end token that it has learnt.
std::optional<Diagnosis> endless_turn(const ServingReport& report) {
  const std::vector<SeenToken> ends = tokens_at(report, Place::turn_end);
  const std::vector<SeenToken> stops = tokens_at(report, Place::stop);
  const auto stops_generation = [&](const SeenToken& token) {
    return std::ranges::any_of(stops, [&](const SeenToken& stop) {
      return stop.id < 0 ? !stop.text.empty() && contains(token.text, stop.text)
                         : stop.id == token.id;
    });
  };
  if (ends.empty() || std::ranges::any_of(ends, stops_generation) ||
      std::ranges::any_of(tokens_at(report, Place::next_turn), stops_generation)) {
    return std::nullopt;
  }
  const SeenToken& end = ends[0];
  Strings titles;
  for (const SeenToken& stop : stops) add_once(titles, token_title(stop));
  Diagnosis fault{
      .cause = Cause::tokenizer_mismatch,
      .culprit = end.text,
      .summary = fmt::format(
          "{} ends a turn with {}{}, but {}, so an answer can run on to its token limit.",
          template_title(report), token_title(end),
          end.id < 0 ? ", which is no token of this model" : "",
          titles.empty() ? "no token stops generation"
                         : "generation stops only at " + join(titles, " or ")),
      .remedy = end.id < 0
                    ? "Use the template that this model was trained with."
                    : fmt::format("Add the id {} to the model's end tokens (eos_token_id), or use "
                                  "the template that it was trained with.",
                                  end.id),
      .facts = {{"token", end.text}, {"stop_tokens", titles}}};
  if (end.id >= 0) fault.facts["token_id"] = end.id;
  return serving_fault(std::move(fault), "plain");
}

Diagnosis failing_setting(const FailingSetting& setting) {
  Diagnosis fault{
      .cause = setting.is_argument ? Cause::invalid_argument : Cause::invalid_config,
      .culprit = setting.name,
      .summary = fmt::format("With {}{}, each {}request fails: {}",
                             setting.is_argument ? "" : "the defaults in ", setting.name,
                             setting.fails_probe ? "" : "chat ", one_line(setting.message)),
      .remedy = setting.is_argument ? fmt::format("Change {}, or leave it out.", setting.name)
                                    : "Correct that value there."};
  if (!setting.values.empty()) {
    fault.facts["values"] = setting.values;
    fault.remedy = fmt::format("In the place of {}, use {}.", setting.name, setting.values);
  }
  return serving_fault(std::move(fault), setting.fails_probe ? "completion" : "plain");
}

Diagnosis failing_adapter(const FailingAdapter& adapter) {
  const std::string part = "the adapter " + adapter.name;
  Diagnosis fault{
      .cause = Cause::weights_mismatch,
      .culprit = adapter.name,
      .summary = fmt::format("The server starts, and fails at the first request for {}: {}", part,
                             one_line(adapter.message)),
      .remedy = "Merge the adapter into its base model, and serve that.",
      .facts = {{"part", part}}};
  if (!adapter.argument.empty()) {
    fault.cause = Cause::invalid_argument;
    fault.culprit = adapter.argument;
    fault.remedy = fmt::format("Change {}, or leave it out.", adapter.argument);
  }
  if (!adapter.values.empty()) {
    fault.facts["values"] = adapter.values;
    fault.remedy = fmt::format("In the place of {}, use {}.", adapter.argument, adapter.values);
  }
  return serving_fault(std::move(fault), "completion");
}

}  // namespace

FirstRequests first_requests_in(const ServingReport& report) {
  FirstRequests serving{report.serves, report.template_source};
  for (const TriedRequest& request : report.requests) {
    if (request.outcome == Outcome::ignored) {
      serving.remarks.emplace_back(
          request.name == "tools" ? "The template does not show a request's tools to the model."
                                  : "The template drops a system message.");
    } else if (request.outcome == Outcome::refused && !is_fault(request)) {
      serving.remarks.push_back(fmt::format("The template refuses {}: {}", request_title(request),
                                            one_line(request.message)));
    }
  }
  for (const SeenToken& token : tokens_at(report, Place::unused)) {
    serving.remarks.push_back(
        fmt::format("The token {} is past the model's embeddings, so no request may hold it.",
                    token_title(token)));
  }
  return serving;
}

std::vector<Diagnosis> serving_faults(const ServingReport& report) {
  std::vector<Diagnosis> faults;
  const auto add = [&](std::optional<Diagnosis> fault) {
    const bool is_new = fault && std::ranges::none_of(faults, [&](const Diagnosis& each) {
                          return each.cause == fault->cause && each.culprit == fault->culprit;
                        });
    if (is_new) faults.push_back(std::move(*fault));
  };
  for (const FailingAdapter& adapter : report.adapters) add(failing_adapter(adapter));
  add(failing_template(report));
  add(absent_template(report));
  for (const FailingSetting& setting : report.settings) add(failing_setting(setting));
  for (const Place place : {Place::text, Place::prompt, Place::turn_end})
    add(id_past_embeddings(report, place));
  add(smaller_tokenizer(report));
  add(endless_turn(report));
  return faults;
}

std::optional<Diagnosis> template_behind_refusal(const ServingReport& report) {
  if (std::ranges::count(report.requests, "start", &TriedRequest::name) == 0) return std::nullopt;
  std::optional<Diagnosis> refusal = failing_template(report);
  if (!refusal) return refusal;
  refusal->is_warning = false;
  refusal->is_known_error = true;
  refusal->facts.erase("request");
  return refusal;
}

bool is_serving_fault(const Diagnosis& diagnosis) { return diagnosis.facts.contains("request"); }

bool needs_chat(const Diagnosis& fault) {
  return is_serving_fault(fault) && text_of(fault.facts, "request") != "completion";
}

}  // namespace archreg
