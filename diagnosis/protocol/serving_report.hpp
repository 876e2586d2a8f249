#pragma once

// What a plugin saw as its engine turned the first requests into tokens. docs/adapters.md has the
// records. The plugin draws no conclusion from them: serving_story.cpp does, for all engines.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/protocol/record.hpp"

namespace archreg {

struct TriedRequest {
  enum class Outcome : std::uint8_t { rendered, ignored, empty, refused, failed, unbounded };
  std::string name;  // "plain", "system", "history", "tools", or the server's own at its "start".
  Outcome outcome = Outcome::rendered;
  std::string message;
  std::string line;  // Of the template; empty if it is not known.
};

struct SeenToken {
  enum class Place : std::uint8_t { prompt, text, turn_end, next_turn, stop, unused };
  Place place = Place::prompt;
  std::int64_t id = -1;  // It is negative for a text that is no token.
  std::string text;
};

// With this, the server starts, and fails each chat request.
struct FailingSetting {
  std::string name;  // An argument, or a file of defaults.
  bool is_argument = true;
  std::string message;
  std::string values;        // These would do in its place.
  bool fails_probe = false;  // Then it fails every other request too.
};

// The server starts with it, and fails when a request first names it.
struct FailingAdapter {
  std::string name;
  std::string message;
  std::string argument;  // This is empty unless the launch is at fault.
  std::string values;
};

struct ServingReport {
  std::string serves;  // "chat", "completions" or "other".
  Strings chat_flags;
  std::string template_source;
  std::vector<TriedRequest> requests;
  std::optional<std::int64_t> embeddings;
  std::optional<std::int64_t> vocabulary;  // The tokenizer's size.
  std::vector<SeenToken> tokens;
  std::vector<FailingSetting> settings;
  std::vector<FailingAdapter> adapters;

  // Takes a `serving` record. Throws MalformedRecord.
  void add(const Record& record);
};

}  // namespace archreg
