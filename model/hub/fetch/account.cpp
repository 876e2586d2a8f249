#include "model/hub/fetch/account.hpp"

#include "model/hub/reference.hpp"
#include "model/hub_cache.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// The name of the first that is set and not empty, or else of the last.
std::string first_set(const Environment& environment, const Strings& variables) {
  return *std::find_if(variables.begin(), variables.end() - 1, [&](const std::string& name) {
    return !trim(environment.get(name)).empty();
  });
}

bool is_switched_on(const Environment& environment, const Strings& variables) {
  return has({"1", "ON", "YES", "TRUE"},
             upper_case(environment.get(first_set(environment, variables))));
}

void read_hub_token(const Environment& environment, HubAccount& account) {
  account.token_origin = first_set(environment, {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  std::string text = environment.get(account.token_origin);
  if (trim(text).empty()) {
    account.token_origin = hub_path({"HF_TOKEN_PATH"}, "token", environment);
    const auto content = read_file(account.token_origin, 1 << 16);
    if (!content && errno != ENOENT && errno != ENOTDIR) {
      throw UsageError("cannot read the hub's token in " + account.token_origin + ": " +
                       error_text(errno));
    }
    text = content.value_or("");
  }
  account.token = trim(without_byte_order_mark(text));
  if (!std::ranges::all_of(account.token,
                           [](unsigned char byte) { return byte > ' ' && byte < 0x7f; })) {
    throw UsageError("the hub's token in " + account.token_origin +
                     " must be one word of printable ASCII");
  }
}

}  // namespace

HubAccount::HubAccount(const Environment& environment)
    : endpoint(hub_endpoint(environment)),
      is_offline(is_switched_on(environment, {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})),
      certificate_file(environment.get(
          first_set(environment, {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}))),
      certificate_folder(environment.get("SSL_CERT_DIR")) {
  if (!starts_with_any(lower_case(endpoint), {"https://", "http://"})) {
    throw UsageError("HF_ENDPOINT must start with https:// or http://");
  }
  if (is_folder(certificate_file)) certificate_folder = std::exchange(certificate_file, "");
  const auto seconds = parse_number<long>(trim(environment.get("HF_HUB_DOWNLOAD_TIMEOUT")));
  if (seconds > 0) stall_seconds = std::min(*seconds, 3600L);
  if (!is_offline && !is_switched_on(environment, {"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))
    read_hub_token(environment, *this);
}

}  // namespace archreg
