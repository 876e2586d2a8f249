#include "support/secret_forms.hpp"

#include <array>
#include <optional>
#include <utility>

#include "support/secrets.hpp"

namespace archreg {
namespace {

constexpr std::string_view name_characters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
constexpr std::string_view token_characters = name_characters.substr(0, 64);
constexpr std::string_view alphanumeric = name_characters.substr(0, 62);

constexpr std::size_t longest_value = 8 << 10;

// In a printed string or a URL, an escape such as \n or %3F parts two words.
bool follows_escape(std::string_view text, std::size_t at) {
  return (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

bool is_plain_word(std::string_view value) {
  return value.size() < 16 &&
         std::ranges::all_of(
             value.substr(1), [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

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

// Names are words, numbers and versions. Random text changes between letters and digits, or to
// upper case, at nearly every other character.
bool is_random(std::string_view text) {
  std::size_t all_changes = 0;
  for (const std::string& word : split(text, "-_")) {
    std::size_t changes = 0;
    for (std::size_t at = 1; at < word.size(); ++at) {
      const bool turns_upper = word[at - 1] >= 'a' && word[at] >= 'A' && word[at] <= 'Z';
      changes += turns_upper || (word[at - 1] <= '9') != (word[at] <= '9') ? 1 : 0;
    }
    if (changes > 5) return true;
    all_changes += changes;
  }
  return 3 * all_changes >= text.size();
}

// Whether `body`, which follows a token's prefix, rather makes a name such as sk-legal-adapter-v2.
bool is_a_name(std::string_view body, bool follows_slash, std::string_view after) {
  const bool is_file = after.size() > 1 && after[0] == '.' && after[1] >= 'a' && after[1] <= 'z';
  const Strings words = split(body, "-_");
  const auto is_word = [](const std::string& word) {
    const auto inner_capitals = std::ranges::count_if(
        word.substr(1), [](char letter) { return letter >= 'A' && letter <= 'Z'; });
    return word.size() < 20 &&
           (word.size() < 6 || upper_case(word) == word || 6 * inner_capitals <= std::ssize(word));
  };
  const bool is_words = words.size() > 1 && std::ranges::all_of(words, is_word);
  const bool is_in_path = follows_slash || after.starts_with('/');
  const bool is_chosen_key = contains_any(lower_case(body), {"key", "secret", "token", "pass"});
  return !is_random(body) && (is_file || (is_words && (is_in_path || !is_chosen_key)));
}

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
      if (at > 0 && alphanumeric.find(text[at - 1]) != std::string::npos &&
          !follows_escape(text, at))
        continue;
      const std::size_t start = at + form.prefix.size();
      const std::size_t end = form.characters.empty() ? next_of(text, " \t\r\n\"'", start)
                                                      : end_of_run(text, form.characters, start);
      const std::string_view body = std::string_view(text).substr(start, end - start);
      if (body.size() < form.shortest || is_plain_word(body)) continue;
      const bool follows_slash = at > 0 && text[at - 1] == '/';
      if (form.characters.empty() || !is_a_name(body, follows_slash, text.substr(end, 2))) {
        text.replace(start, end - start, mask_text);
      }
    }
  }
}

void mask_url_credentials(std::string& text) {
  for (auto at = text.find("://"); at != std::string::npos; at = text.find("://", at + 1)) {
    const std::size_t start = at + 3;
    std::string_view rest = std::string_view(text).substr(start, longest_value);
    rest = rest.substr(0, rest.find_first_of(" \t\r\n"));
    // A password may hold a slash, which a port may not.
    const std::string_view host = rest.substr(0, rest.find('/'));
    const std::size_t colon = host.rfind(':');
    const bool is_whole = contains(host, "@") || colon == std::string::npos ||
                          end_of_run(host, "0123456789]", colon + 1) == host.size();
    const std::size_t sign = is_whole ? host.rfind('@') : rest.find('@');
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

// Where a value starts after a name, as in `name=x`, `"name": "x"`, `('name', 'x')` and `--name x`.
std::optional<std::size_t> value_start(std::string_view rest, bool is_option) {
  if (rest.starts_with("%3D")) return 3;
  const std::size_t after_quote = end_of_run(rest, "\\\"'", 0);
  const std::size_t sign = end_of_run(rest, " \t", after_quote);
  if (sign == rest.size()) return std::nullopt;
  if (rest[sign] == '=' || rest[sign] == ':' || (rest[sign] == ',' && after_quote > 0)) {
    return end_of_run(rest, " \t", sign + 1);
  }
  return is_option && sign > 0 ? std::optional(sign) : std::nullopt;
}

// Of `b'x'`, `['x', 'y']`, `Secret("x")` and `\"x\"`, the part inside the outer quotes.
std::optional<std::string_view> quoted_value(std::string_view rest) {
  std::size_t open = end_of_run(rest, alphanumeric, 0);
  if (open > 1 && !rest.substr(open).starts_with('(')) return std::nullopt;
  const bool is_list = rest.starts_with('[');
  open = end_of_run(rest, "[(\\", open);
  if (open == rest.size() || (rest[open] != '"' && rest[open] != '\'')) return std::nullopt;
  const bool is_escaped = open > 0 && rest[open - 1] == '\\';
  if (rest.substr(open + 1).starts_with(mask_text)) return mask_text;
  std::size_t end = is_list ? std::max(open + 2, next_of(rest, "]\n", open)) - 1 : open + 1;
  while (!is_list && end < rest.size() && rest[end] != rest[open] && rest[end] != '\n') {
    end += rest[end] == '\\' && !is_escaped ? 2 : 1;
  }
  return rest.substr(open + 1, end - open - 1);
}

// The secret in `rest`, which follows the label `name`; empty if what follows is none.
std::string_view labelled_value(std::string_view rest, const std::string& name, bool is_in_query) {
  const bool is_option = name.starts_with('-');
  const auto start = value_start(rest, is_option);
  if (!start) return {};
  const bool is_assigned = contains(rest.substr(0, *start), "=");
  const auto quoted = quoted_value(rest.substr(*start));
  std::string_view value = quoted.value_or(rest.substr(*start));
  if (name.ends_with("authorization")) {
    const std::size_t scheme_end = end_of_run(value, alphanumeric, 0);
    if (scheme_end < 12 && value.substr(scheme_end).starts_with(' '))
      value.remove_prefix(scheme_end + 1);
  }
  if (!quoted) {
    const std::string_view line = value.substr(0, next_of(value, "\r\n", 0));
    value = name.ends_with("cookie")
                ? line
                : line.substr(0, next_of(line, is_in_query ? " \t\"'&" : " \t\"'", 0));
    // In "credentials: Permission denied" and "Unexpected token: something", prose follows.
    const bool is_prose =
        !is_assigned && !value.empty() && is_plain_word(value) &&
        ((line.size() > value.size() && !line.substr(value.size()).starts_with(" -")) ||
         name == "token" || name == "key");
    if (is_prose) return {};
  }
  const bool is_token_id =
      name.ends_with("token") && end_of_run(value, "0123456789,", 0) == value.size();
  const bool is_none = starts_with_any(value, {"<", "None", "False", "True", "null", mask_text});
  const bool is_other = is_path(value) || (is_option && !is_assigned && is_option_name(value));
  return value.size() < shortest_secret || is_token_id || is_none || is_other ? "" : value;
}

// After a key that ends at `at`, masks those that follow, as in `A B` and `'A', 'B'`.
std::size_t mask_further_keys(std::string& text, std::size_t at) {
  while (true) {
    const std::size_t start = end_of_run(text, " ,\\\"'", at);
    const std::string word = text.substr(start, next_of(text, " ,\\\"']\t\r\n", start) - start);
    const bool is_model = contains(word, "/") && !is_random(word);
    if (start == at || word.size() < shortest_secret || is_plain_word(word) || is_model ||
        is_option_name(word) || word.starts_with('[')) {
      return at;
    }
    text.replace(start, word.size(), mask_text);
    at = start + mask_text.size();
  }
}

void mask_labelled_values(std::string& text) {
  for (std::size_t at = next_of(text, name_characters, 0); at < text.size();
       at = next_of(text, name_characters, at)) {
    const std::size_t start = std::exchange(at, end_of_run(text, name_characters, at));
    if (at - start > 100) continue;
    const std::string name = text.substr(start, at - start);
    const std::string word = lower_case(name);
    const bool is_in_query = start > 0 && (text[start - 1] == '?' || text[start - 1] == '&');
    const bool is_api_key = word == "key" && start > 3 && text.compare(start - 4, 4, "API ") == 0;
    if (!labels_a_secret(name) && !is_api_key &&
        !(is_in_query && (has({"key", "sig", "auth"}, word) || word.ends_with("signature")))) {
      continue;
    }
    const std::string_view value =
        labelled_value(std::string_view(text).substr(at, longest_value), word, is_in_query);
    if (value.empty()) continue;
    const auto place = static_cast<std::size_t>(value.data() - text.data());
    text.replace(place, value.size(), mask_text);
    at = place + mask_text.size();
    if (takes_several_secrets(word)) at = mask_further_keys(text, at);
  }
}

}  // namespace

bool is_option_name(std::string_view word) {
  const std::string_view name = word.substr(0, word.find_first_of("=."));
  constexpr std::size_t longest_short_option = 7;
  return name.starts_with('-') &&
         (name.size() <= longest_short_option ||
          (name.starts_with("--") && lower_case(name) == name && !is_random(name)));
}

bool is_path(std::string_view value) {
  // A key in Base64 may start with a slash too.
  return starts_with_any(value, {"./", "../", "~/"}) ||
         (value.starts_with('/') && contains(value.substr(1), "/") &&
          (contains(value, ".") || lower_case(value) == value));
}

bool labels_a_secret(std::string_view name) {
  // Short for --hf-token.
  if (name == "-hft" ||
      (name.starts_with("--hf-t") && std::string_view("--hf-token").starts_with(name)))
    return true;
  const Strings words = split(upper_case(name), "_-.0123456789");
  if (words.empty()) return false;
  // A variable's name may go on after the telling word, as HF_TOKEN_PROD does.
  if (upper_case(name) == name && contains(name, "_") && Secrets::is_secret_name(name) &&
      !contains_any(name, {"TOKENS", "TOKEN_ID", "TOKEN_LEN", "_PER_"})) {
    return true;
  }
  std::string last = words.back();
  if (last == "TIKTOKEN") return false;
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
  return has({"API", "SECRET", "ACCESS", "PRIVATE", "AUTH", "LICENSE", "ENCRYPTION", "SIGNING",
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
