#include "diagnosis/protocol/serving_report.hpp"

#include <array>

namespace archreg {
namespace {

// Templates and tokenizers are untrusted, and choose these texts.
std::string serving_text(const Record& record, std::size_t index) {
  constexpr std::size_t longest = 1000;
  return index < record.size() ? record.field(index).substr(0, longest) : "";
}

template <std::size_t count>
std::size_t choice_in(const Record& record, std::size_t index,
                      const std::array<const char*, count>& choices) {
  const auto* found = std::ranges::find(choices, record.field(index));
  if (found == choices.end()) {
    throw MalformedRecord("'" + record.field(index).substr(0, 64) +
                          "' is nothing that the serving stage reports");
  }
  return static_cast<std::size_t>(found - choices.begin());
}

std::int64_t token_id_in(const Record& record, std::size_t index) {
  const auto id = parse_number<std::int64_t>(record.field(index));
  if (!id) throw MalformedRecord("a token's id is not a number");
  return *id;
}

}  // namespace

void ServingReport::add(const Record& record) {
  constexpr std::array services{"chat", "completions", "other"};
  constexpr std::array names{"plain", "system", "history", "tools", "start"};
  constexpr std::array outcomes{"rendered", "ignored", "empty", "refused", "failed", "unbounded"};
  constexpr std::array places{"prompt", "text", "turn_end", "next_turn", "stop", "unused"};
  const std::string& kind = record.field(1);
  if (kind == "serves") {
    serves = services.at(choice_in(record, 2, services));
  } else if (kind == "asks") {
    add_once(chat_flags, serving_text(record, 2));
  } else if (kind == "template") {
    template_source = serving_text(record, 2);
  } else if (kind == "request") {
    requests.push_back({names.at(choice_in(record, 2, names)),
                        static_cast<TriedRequest::Outcome>(choice_in(record, 3, outcomes)),
                        serving_text(record, 4), serving_text(record, 5)});
  } else if (kind == "embeddings") {
    embeddings = token_id_in(record, 2);
  } else if (kind == "vocabulary") {
    vocabulary = token_id_in(record, 2);
  } else if (kind == "token") {
    tokens.push_back({static_cast<SeenToken::Place>(choice_in(record, 2, places)),
                      token_id_in(record, 3), serving_text(record, 4)});
  } else if (kind == "adapter") {
    adapters.push_back({serving_text(record, 2), serving_text(record, 3), serving_text(record, 4),
                        serving_text(record, 5)});
  } else {
    const bool is_argument = choice_in(record, 1, std::array{"defaults", "argument", "probe"}) != 0;
    settings.push_back({serving_text(record, 2), is_argument, serving_text(record, 3),
                        serving_text(record, 4), kind == "probe"});
  }
}

}  // namespace archreg
