#pragma once

#include <curl/curl.h>

#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "model/hub/fetch/account.hpp"

namespace archreg {

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
};

struct WebRequest {
  std::string url;
  std::optional<ByteRange> range;
  std::uint64_t largest_body = 0;
  std::string token;
  bool wants_only_headers = false;
  std::string body;  // With one, it is a POST.
  std::string body_type;
};

struct WebReply {
  CURLcode result = CURLE_OK;
  std::string failure;  // libcurl's words, if `result` is not CURLE_OK.
  long status = 0;
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
  bool is_over_limit = false;
  std::string redirect;
  std::int64_t retry_after = 0;  // Seconds.

  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : "";
  }
};

// Makes single requests for any number of threads, which share its connections: a TLS handshake
// for each would cost more than all the headers of a model. It follows no redirect.
class HttpClient {
 public:
  explicit HttpClient(const HubAccount& account);
  ~HttpClient();

  WebReply send(const WebRequest& request);

 private:
  void transfer_until(const std::stop_token& stop);

  const HubAccount& account_;
  CURLM* transfers_;
  std::mutex mutex_;
  std::vector<CURL*> waiting_;
  std::jthread thread_;
};

// "SCHEME://HOST:PORT", which holds no secret. Empty if `url` is not one.
std::string origin_of(const std::string& url);
// `link` may be relative to `base`.
std::string url_from(const std::string& base, const std::string& link);

}  // namespace archreg
