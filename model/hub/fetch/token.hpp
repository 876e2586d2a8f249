#pragma once

#include "model/hub/fetch/http_client.hpp"

namespace archreg {

struct HubToken {
  std::string text;    // This is empty for an anonymous user.
  std::string origin;  // The variable or file that it came from.
  bool has_expired = false;
};

// The token that huggingface_hub would send: that of HF_PROFILE, else one for HF_OIDC_RESOURCE,
// else HF_TOKEN, else the token file's. A browser login that has run out is renewed, and saved as
// that library saves it. Every secret that it meets is added to `secrets`. Throws UsageError or
// Error.
HubToken find_hub_token(const HubAccount& account, const Environment& environment, HttpClient& http,
                        Strings& secrets);

}  // namespace archreg
