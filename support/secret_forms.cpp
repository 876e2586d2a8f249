#include "support/secret_forms.hpp"

#include <array>

#include "support/strings.hpp"

namespace archreg {
namespace {

constexpr std::string_view name_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
constexpr std::string_view token_characters = name_characters.substr(0, 64);
constexpr std::string_view alphanumeric = name_characters.substr(0, 62);

std::size_t end_of_run(std::string_view text, std::string_view characters, std::size_t start) {
  return std::min(text.find_first_not_of(characters, start), text.size());
}

std::size_t next_of(std::string_view text, std::string_view characters, std::size_t start) {
  return std::min(text.find_first_of(characters, start), text.size());
}

struct TokenForm {
  std::string_view prefix;
  std::size_t shortest;
  std::string_view characters;
};

void mask_tokens(std::string& text) {
  constexpr std::array forms{TokenForm{"hf_", 24, alphanumeric},
                             TokenForm{"sk-", 20, token_characters},
                             TokenForm{"ghp_", 20, alphanumeric},
                             TokenForm{"github_pat_", 20, token_characters},
                             TokenForm{"gho_", 20, alphanumeric},
                             TokenForm{"ghs_", 20, alphanumeric},
                             TokenForm{"glpat-", 20, token_characters},
                             TokenForm{"nvapi-", 20, token_characters},
                             TokenForm{"AKIA", 16, alphanumeric},
                             TokenForm{"AIza", 30, token_characters},
                             TokenForm{"xoxb-", 20, token_characters},
                             TokenForm{"eyJ", 40, name_characters},
                             TokenForm{"Bearer ", 8, ""}};
  for (const TokenForm& form : forms) {
    for (auto at = text.find(form.prefix); at != std::string::npos;
         at = text.find(form.prefix, at + 1)) {
      if (at > 0 && alphanumeric.find(text[at - 1]) != std::string::npos) continue;
      const std::size_t start = at + form.prefix.size();
      const std::size_t end = form.characters.empty() ? next_of(text, " \t\r\n\"'", start)
                                                      : end_of_run(text, form.characters, start);
      if (end - start >= form.shortest) text.replace(start, end - start, mask_text);
    }
  }
}

void mask_url_credentials(std::string& text) {
  for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
    const std::size_t start = at + 3;
    const std::size_t end = next_of(text, "/ \t\r\n", start);
    const std::size_t sign = std::string_view(text).substr(start, end - start).rfind('@');
    if (sign != std::string::npos) text.replace(start, sign, mask_text);
  }
}

// An excerpt may hold only the start or only the end of a key, and each of its lines may have a
// prefix. So in a text with either marker, every long run of Base64 goes, as well as whole blocks.
void mask_private_keys(std::string& text) {
  constexpr std::string_view marker = "PRIVATE KEY-----";
  if (!contains(text, marker)) return;
  for (auto at = text.find("-----BEGIN"); at != std::string::npos;
       at = text.find("-----BEGIN", at + 1)) {
    const std::size_t label = std::string_view(text).substr(at, 48).find(marker);
    if (label == std::string::npos) continue;
    const std::size_t body = at + label + marker.size();
    const std::size_t end = text.find("-----END", body);
    if (end == std::string::npos) break;
    // The lines stay, since they may be cited by number.
    const auto lines = std::ranges::count(std::string_view(text).substr(body, end - body), '\n');
    text.replace(body, end - body, std::string(mask_text) + std::string(lines, '\n'));
  }
  const std::string base64 = std::string(alphanumeric) + "+/=";
  for (auto at = next_of(text, base64, 0); at < text.size(); at = next_of(text, base64, at)) {
    const std::size_t length = end_of_run(text, base64, at) - at;
    const bool is_key = length >= 40 || text.compare(at + length, 9, "\n-----END") == 0;
    if (is_key) text.replace(at, length, mask_text);
    at += is_key ? mask_text.size() : length;
  }
}

struct ValuePlace {
  std::size_t start = 0;
  std::size_t end = 0;
};

// The value after a name that ends at `at`, as in `name=x`, `"name": "x"` and `--name x`.
ValuePlace value_after(std::string_view text, std::size_t at, std::string_view name) {
  const std::size_t after_quote = end_of_run(text, "\\\"'", at);
  const std::size_t sign = end_of_run(text, " \t", after_quote);
  if (sign == text.size()) return {};
  const std::string word = lower_case(name);
  const bool is_option = name.starts_with("--");
  // In prose, "Unexpected token: x" labels no secret.
  const bool is_prose =
      text[sign] == ':' && after_quote == at && word == "token" && name != "TOKEN";
  const bool has_sign = text[sign] == '=' || text[sign] == ':' || (is_option && text[sign] == ',');
  if (is_prose || (!has_sign && (!is_option || sign == at || text[sign] == '-'))) return {};

  std::size_t start = end_of_run(text, " \t", has_sign ? sign + 1 : sign);
  if (starts_with_any(text.substr(start), {"['", "[\""})) {
    const std::size_t end = next_of(text, "]\n", start);
    return {start + 2, std::max(start + 2, end - 1)};
  }
  const std::size_t inside = end_of_run(text, "\\\"'", start);
  const char quote = inside > start ? text[inside - 1] : '\0';
  start = inside;
  if (word.ends_with("authorization")) {
    const std::size_t scheme_end = end_of_run(text, alphanumeric, start);
    if (text.substr(scheme_end).starts_with(' ') && scheme_end - start < 12) start = scheme_end + 1;
  }
  if (quote == '\0') {
    return {start, next_of(text, word.ends_with("cookie") ? "\r\n" : " \t\r\n&\"'", start)};
  }
  std::size_t end = start;
  while (end < text.size() && text[end] != quote && text[end] != '\n') {
    end += text[end] == '\\' && text[start - 2] != '\\' ? 2 : 1;
  }
  return {start, std::min(end, text.size())};
}

bool can_be_secret(std::string_view value) {
  return value.size() >= shortest_secret &&
         !value.starts_with(mask_text.substr(0, shortest_secret)) &&
         !starts_with_any(value, {"<", "None", "False", "True", "null", "expected", "invalid"});
}

void mask_labelled_values(std::string& text) {
  for (std::size_t at = next_of(text, name_characters, 0); at < text.size();
       at = next_of(text, name_characters, at)) {
    const std::size_t end = end_of_run(text, name_characters, at);
    const std::string name = text.substr(at, end - at);
    const bool is_in_query = at > 0 && (text[at - 1] == '?' || text[at - 1] == '&');
    at = end;
    const ValuePlace value = value_after(text, end, name);
    const std::size_t length = value.end - value.start;
    if (!can_be_secret(std::string_view(text).substr(value.start, length))) continue;
    const std::string word = lower_case(name);
    if (labels_a_secret(name) ||
        (is_in_query && (has({"key", "sig", "auth"}, word) || word.ends_with("signature")))) {
      text.replace(value.start, length, mask_text);
      at = value.start + mask_text.size();
    }
  }
}

}  // namespace

bool labels_a_secret(std::string_view name) {
  const Strings words = split(upper_case(name), "_-.0123456789");
  if (words.empty()) return false;
  std::string last = words.back();
  if (last.ends_with('S') && !has({"PASS", "TOKENS"}, last)) last.pop_back();
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  for (const char* end : {"PASSWORD", "PASSWD", "PASSPHRASE", "SECRET", "CREDENTIAL", "COOKIE",
                          "AUTHORIZATION", "APIKEY", "ACCESSKEY", "SECRETKEY", "ACCOUNTKEY"}) {
    if (last.ends_with(end)) return true;
  }
  if (last.ends_with("TOKEN")) {
    return !has({"BOS", "EOS", "EOT", "PAD", "UNK", "SEP", "CLS", "MASK", "IMAGE", "VIDEO", "AUDIO",
                 "START", "END", "PER", "TO", "NEXT", "FIRST", "LAST"},
                before);
  }
  if (!has({"KEY", "PASS", "PWD", "PW", "PAT", "AUTH"}, last) || before.empty()) return false;
  return upper_case(name) == name ||
         has({"API", "SECRET", "ACCESS", "PRIVATE", "AUTH", "LICENSE", "ENCRYPTION", "SIGNING",
              "MASTER", "ADMIN", "ACCOUNT", "CLIENT", "DB", "USER", "SUBSCRIPTION", "PROXY"},
             before);
}

void mask_secret_forms(std::string& text) {
  mask_private_keys(text);
  mask_tokens(text);
  mask_url_credentials(text);
  mask_labelled_values(text);
}

}  // namespace archreg
