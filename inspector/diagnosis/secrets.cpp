#include "inspector/diagnosis/secrets.hpp"

#include <array>

namespace archreg {
namespace {

constexpr std::string_view mask_text = "[masked]";
constexpr std::string_view token_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";

// Shorter values, such as the 4096 of MAX_TOKEN, would mask innocent text.
constexpr std::size_t shortest_secret = 6;

struct TokenForm {
  std::string_view prefix;
  std::size_t shortest;
  std::string_view characters;
};

void mask_tokens(std::string& text) {
  constexpr std::string_view alphanumeric = token_characters.substr(0, 62);
  constexpr std::array forms{
      TokenForm{"hf_", 24, alphanumeric},        TokenForm{"sk-", 20, token_characters},
      TokenForm{"ghp_", 20, alphanumeric},       TokenForm{"github_pat_", 20, token_characters},
      TokenForm{"glpat-", 20, token_characters}, TokenForm{"nvapi-", 20, token_characters},
      TokenForm{"AKIA", 16, alphanumeric},       TokenForm{"Bearer ", 8, ""}};
  for (const TokenForm& form : forms) {
    for (auto at = text.find(form.prefix); at != std::string::npos;
         at = text.find(form.prefix, at + 1)) {
      const std::size_t start = at + form.prefix.size();
      const std::size_t stop = form.characters.empty()
                                   ? text.find_first_of(" \t\r\n\"'", start)
                                   : text.find_first_not_of(form.characters, start);
      const std::size_t length = std::min(stop, text.size()) - start;
      const bool starts_word = at == 0 || alphanumeric.find(text[at - 1]) == std::string::npos;
      if (starts_word && length >= form.shortest) text.replace(start, length, mask_text);
    }
  }
}

void mask_url_credentials(std::string& text) {
  for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
    const std::size_t start = at + 3;
    const std::size_t end = std::min(text.find_first_of("/ \t\r\n", start), text.size());
    const std::size_t sign = std::string_view(text).substr(start, end - start).rfind('@');
    if (sign != std::string::npos) text.replace(start, sign, mask_text);
  }
}

}  // namespace

bool Secrets::is_secret_name(std::string_view variable) {
  constexpr std::array endings{"TOKEN", "SECRET",      "PASSWORD",   "PASSWD",     "PASS",  "KEY",
                               "AUTH",  "CREDENTIALS", "CREDENTIAL", "PASSPHRASE", "COOKIE"};
  const Strings words = split(upper_case(variable), "_-.");
  if (words.empty() || has({"FILE", "PATH", "DIR", "SOCK"}, words.back())) return false;
  return has(words, "PAT") || std::ranges::any_of(words, [&](const std::string& word) {
           return std::ranges::any_of(endings, [&](auto* end) { return word.ends_with(end); });
         });
}

void Secrets::learn(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    if (is_secret_name(name) && trim(value).size() >= shortest_secret) {
      add_once(values_, std::string(trim(value)));
    }
  }
  std::ranges::sort(values_, std::greater(), &std::string::size);
}

void Secrets::learn_arguments(const Strings& arguments) {
  Environment values;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    if (!word.starts_with("--")) continue;
    if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      values.set(word.substr(0, equals), word.substr(equals + 1));
    } else if (index + 1 < arguments.size() && !arguments[index + 1].starts_with("--")) {
      values.set(word, arguments[index + 1]);
    }
  }
  learn(values);
}

std::string Secrets::masked(std::string text) const {
  for (const std::string& value : values_) text = replace_all(std::move(text), value, mask_text);
  mask_tokens(text);
  mask_url_credentials(text);
  return text;
}

void Secrets::mask(Diagnosis& diagnosis) const {
  diagnosis.rewrite([this](const std::string& text) { return masked(text); });
}

}  // namespace archreg
