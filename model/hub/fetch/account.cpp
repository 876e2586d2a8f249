#include "model/hub/fetch/account.hpp"

#include "model/hub/reference.hpp"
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

}  // namespace

HubAccount::HubAccount(const Environment& environment)
    : endpoint(hub_endpoint(environment)),
      is_offline(is_hub_offline(environment)),
      sends_token(!has({"1", "ON", "YES", "TRUE"},
                       upper_case(environment.get("HF_HUB_DISABLE_IMPLICIT_TOKEN")))),
      certificate_file(environment.get(
          first_set(environment, {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}))),
      certificate_folder(environment.get("SSL_CERT_DIR")) {
  if (!starts_with_any(lower_case(endpoint), {"https://", "http://"})) {
    throw UsageError("HF_ENDPOINT must start with https:// or http://");
  }
  if (is_folder(certificate_file)) certificate_folder = std::exchange(certificate_file, "");
  const auto seconds = parse_number<long>(trim(environment.get("HF_HUB_DOWNLOAD_TIMEOUT")));
  if (seconds > 0) stall_seconds = std::min(*seconds, 3600L);
}

}  // namespace archreg
