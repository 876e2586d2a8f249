#include "model/hub/fetch/token.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "model/hub/fetch/stored_tokens.hpp"
#include "model/hub_cache.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_token_file = 1 << 20;
// huggingface_hub renews a day early. archreg leaves a user's files alone for as long as it can.
constexpr std::int64_t renewal_margin_seconds = 900;
// A login is renewed only for the public client that it was made for.
constexpr const char* login_client = "26be6b09-91c5-47da-9861-d2d2bb7a7e36";

bool is_one_word(const std::string& token) {
  return std::ranges::all_of(token, [](unsigned char byte) { return byte > ' ' && byte < 0x7f; });
}

std::string read_token_file(const std::string& path) {
  const auto content = read_file(path, largest_token_file);
  if (!content && errno != ENOENT && errno != ENOTDIR)
    throw UsageError("cannot read the hub's token in " + path + ": " + error_text(errno));
  return std::string(without_byte_order_mark(content.value_or("")));
}

// In place, so that the file keeps its owner and its mode.
void rewrite_token_file(const std::string& path, const std::string& text) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), text) || ftruncate(file.get(), std::ssize(text)) != 0)
    throw_system_error("cannot save the renewed login in " + path);
}

// Empty if another program keeps it for half a minute, or there can be none.
Descriptor lock_logins(const std::string& path) {
  Descriptor lock(open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  for (int tries = 0; lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK || tries == 600) return {};
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return lock;
}

class TokenFinder {
 public:
  TokenFinder(const HubAccount& account, const Environment& environment, HttpClient& http,
              Strings& secrets)
      : account_(account), environment_(environment), http_(http), secrets_(secrets) {}

  HubToken find() {
    if (!variable("HF_PROFILE").empty()) return of_profile();
    if (!variable("HF_OIDC_RESOURCE").empty()) return {exchanged(), "HF_OIDC_RESOURCE"};
    for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
      if (!variable(name).empty()) return {secret(variable(name), name), name};
    }
    HubToken token{secret(read_token_file(token_file()), token_file()), token_file()};
    const StoredTokens logins(read_file(logins_file(), largest_token_file).value_or(""));
    if (const std::string name = logins.name_of(token.text); !name.empty())
      renew_if_due(name, logins.fields_of(name), token);
    return token;
  }

 private:
  std::string variable(const std::string& name) const {
    return std::string(trim(environment_.get(name)));
  }
  std::string token_file() const { return hub_path({"HF_TOKEN_PATH"}, "token", environment_); }
  std::string logins_file() const { return parent_folder(token_file()) + "/stored_tokens"; }

  std::string secret(const std::string& text, const std::string& origin) {
    std::string token(trim(without_byte_order_mark(text)));
    if (!is_one_word(token))
      throw UsageError("the hub's token in " + origin + " must be one word of printable ASCII");
    if (!token.empty()) secrets_.push_back(token);
    return token;
  }

  // Empty unless the reply is a success that has it.
  std::string secret_in(const WebReply& reply, const char* key) {
    const Json body = parse_json(reply.body).value_or(Json());
    if (reply.status != 200 || !body.contains(key) || !body[key].is_string()) return "";
    return secret(body[key], "the reply to a login");
  }

  WebReply ask_for_token(std::string body, const char* type) {
    return http_.send({.url = account_.endpoint + "/oauth/token",
                       .largest_body = largest_token_file,
                       .body = std::move(body),
                       .body_type = type});
  }

  std::string granted(const WebReply& reply, const char* key, const std::string& url) {
    if (std::string token = secret_in(reply, key); !token.empty()) return token;
    const std::string message = fmt::format(
        "{} gives no token for HF_OIDC_RESOURCE ({})", origin_of(url),
        reply.result != CURLE_OK ? reply.failure : fmt::format("HTTP {}", reply.status));
    if (reply.status / 100 != 4 || reply.status == 429) throw Error(message + "; try again");
    throw UsageError(message + "; check its trusted publishers on the hub, or unset it");
  }

  std::string identity_of_job() {
    if (const char* name = "HF_OIDC_ID_TOKEN"; !variable(name).empty())
      return secret(variable(name), name);
    const std::string url = variable("ACTIONS_ID_TOKEN_REQUEST_URL");
    const char* const key = "ACTIONS_ID_TOKEN_REQUEST_TOKEN";
    if (variable("GITHUB_ACTIONS") != "true" || !starts_with_any(url, {"https://", "http://"}) ||
        variable(key).empty()) {
      throw UsageError(
          "HF_OIDC_RESOURCE needs the job's identity; set HF_OIDC_ID_TOKEN, or in GitHub Actions "
          "give the job 'permissions: id-token: write'");
    }
    return granted(
        http_.send({.url = fmt::format("{}{}audience={}", url, contains(url, "?") ? "&" : "?",
                                       url_encode(account_.endpoint)),
                    .largest_body = largest_token_file,
                    .token = secret(variable(key), key)}),
        "value", url);
  }

  // RFC 8693.
  std::string exchanged() {
    const Json request{{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                       {"subject_token_type", "urn:ietf:params:oauth:token-type:id_token"},
                       {"subject_token", identity_of_job()},
                       {"resource", variable("HF_OIDC_RESOURCE")}};
    return granted(ask_for_token(json_text(request), "application/json"), "access_token",
                   account_.endpoint);
  }

  HubToken of_profile() {
    const std::string name = "oauth-" + variable("HF_PROFILE");
    StoredTokens::Fields login = StoredTokens(read_token_file(logins_file())).fields_of(name);
    HubToken token{secret(login["hf_token"], logins_file()), logins_file()};
    renew_if_due(name, login, token);
    return token;
  }

  // The hub may replace the refresh token, so one that could not be saved is not spent: that would
  // log the user out.
  void renew_if_due(const std::string& name, StoredTokens::Fields login, HubToken& token) {
    const std::int64_t now = std::time(nullptr);
    const auto expiry = parse_number<std::int64_t>(login["expires_at"]);
    if (!expiry || *expiry > now + renewal_margin_seconds) return;
    token.has_expired = *expiry <= now;
    if (login["refresh_token"].empty() || access(logins_file().c_str(), W_OK) != 0) return;
    const Descriptor lock = lock_logins(logins_file());
    if (!lock) return;
    const StoredTokens logins(read_token_file(logins_file()));
    login = logins.fields_of(name);
    if (login["hf_token"] == token.text) {
      if (!renew(login, now)) return;
      rewrite_token_file(logins_file(), logins.text_with(name, login));
      if (trim(read_token_file(token_file())) == token.text)
        rewrite_token_file(token_file(), login["hf_token"]);
    }
    token = {secret(login["hf_token"], logins_file()), token.origin};
  }

  bool renew(StoredTokens::Fields& login, std::int64_t now) {
    const std::string client = variable("HF_DEVICE_CODE_OAUTH_CLIENT_ID");
    const WebReply reply =
        ask_for_token(fmt::format("grant_type=refresh_token&refresh_token={}&client_id={}",
                                  url_encode(secret(login["refresh_token"], logins_file())),
                                  url_encode(client.empty() ? login_client : client)),
                      "application/x-www-form-urlencoded");
    const std::string renewed = secret_in(reply, "access_token");
    if (renewed.empty()) return false;
    login["hf_token"] = renewed;
    if (std::string next = secret_in(reply, "refresh_token"); !next.empty())
      login["refresh_token"] = std::move(next);
    const Json life = parse_json(reply.body).value_or(Json::object()).value("expires_in", Json());
    login.erase("expires_at");
    if (life.is_number_unsigned())
      login["expires_at"] = std::to_string(now + life.get<std::uint32_t>());
    return true;
  }

  const HubAccount& account_;
  const Environment& environment_;
  HttpClient& http_;
  Strings& secrets_;
};

}  // namespace

HubToken find_hub_token(const HubAccount& account, const Environment& environment, HttpClient& http,
                        Strings& secrets) {
  return account.sends_token ? TokenFinder(account, environment, http, secrets).find() : HubToken{};
}

}  // namespace archreg
