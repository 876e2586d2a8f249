#include "model/hub/fetch/http_client.hpp"

#include <fmt/format.h>

#include <array>

#include "support/error.hpp"

namespace archreg {
namespace {

constexpr long longest_transfer_seconds = 900;
constexpr long slowest_bytes_per_second = 256;
constexpr std::size_t most_reply_headers = 256;

struct Transfer {
  WebReply reply;
  std::uint64_t largest_body = 0;
  std::promise<CURLcode> ending;
};

std::size_t take_header(char* bytes, std::size_t, std::size_t size, void* transfer) {
  auto& headers = static_cast<Transfer*>(transfer)->reply.headers;
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/")) headers.clear();  // A proxy's reply came first.
  if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
    headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return headers.size() > most_reply_headers ? 0 : size;
}

std::size_t take_body(char* bytes, std::size_t, std::size_t size, void* given) {
  Transfer& transfer = *static_cast<Transfer*>(given);
  transfer.reply.is_over_limit = transfer.reply.body.size() + size > transfer.largest_body;
  if (transfer.reply.is_over_limit) return 0;
  transfer.reply.body.append(bytes, size);
  return size;
}

class Url {
 public:
  bool set(const std::string& url) {
    return curl_url_set(handle_.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
  }

  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    curl_url_get(handle_.get(), which, &text, flags);
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return text != nullptr ? text : "";
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace

std::string origin_of(const std::string& url) {
  Url parsed;
  if (!parsed.set(url)) return "";
  const std::string port = parsed.part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  return lower_case(fmt::format("{}://{}{}{}", parsed.part(CURLUPART_SCHEME),
                                parsed.part(CURLUPART_HOST), port.empty() ? "" : ":", port));
}

std::string url_from(const std::string& base, const std::string& link) {
  Url parsed;
  return parsed.set(base) && parsed.set(link) ? parsed.part(CURLUPART_URL) : "";
}

HttpClient::HttpClient(const HubAccount& account)
    : account_(account),
      transfers_(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : nullptr) {
  if (transfers_ == nullptr) throw Error("libcurl cannot start");
  thread_ = std::jthread([this](const std::stop_token& stop) { transfer_until(stop); });
}

HttpClient::~HttpClient() {
  thread_.request_stop();
  curl_multi_wakeup(transfers_);
  thread_.join();
  curl_multi_cleanup(transfers_);
}

void HttpClient::transfer_until(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      const std::scoped_lock lock(mutex_);
      for (CURL* handle : std::exchange(waiting_, {})) curl_multi_add_handle(transfers_, handle);
    }
    int count = 0;
    curl_multi_perform(transfers_, &count);
    while (const CURLMsg* message = curl_multi_info_read(transfers_, &count)) {
      const CURLcode result = message->data.result;
      Transfer* transfer = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      curl_multi_remove_handle(transfers_, message->easy_handle);
      // The waiting thread frees the transfer as soon as it wakes.
      std::promise<CURLcode>(std::move(transfer->ending)).set_value(result);
    }
    curl_multi_poll(transfers_, nullptr, 0, 1000, nullptr);
  }
}

WebReply HttpClient::send(const WebRequest& request) {
  Transfer transfer{.largest_body = request.largest_body};
  std::array<char, CURL_ERROR_SIZE> failure{};
  curl_slist* lines = nullptr;
  if (!request.token.empty())
    lines = curl_slist_append(lines, ("Authorization: Bearer " + request.token).c_str());
  if (!request.body.empty())
    lines = curl_slist_append(lines, ("Content-Type: " + request.body_type).c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(lines, curl_slist_free_all);
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw Error("libcurl cannot start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "archreg/" ARCHREG_VERSION);
  if (!request.body.empty()) set(CURLOPT_POSTFIELDS, request.body.c_str());
  if (request.wants_only_headers) {
    set(CURLOPT_NOBODY, 1L);
  } else if (const auto& range = request.range) {
    set(CURLOPT_RANGE,
        fmt::format("{}-{}", range->offset, range->offset + range->count - 1).c_str());
  } else {
    set(CURLOPT_ACCEPT_ENCODING, "");
  }
  if (!account_.certificate_file.empty()) set(CURLOPT_CAINFO, account_.certificate_file.c_str());
  if (!account_.certificate_folder.empty())
    set(CURLOPT_CAPATH, account_.certificate_folder.c_str());
  set(CURLOPT_PIPEWAIT, request.url.starts_with("https") ? 1L : 0L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, account_.stall_seconds);
  set(CURLOPT_LOW_SPEED_TIME, account_.stall_seconds);
  set(CURLOPT_LOW_SPEED_LIMIT, slowest_bytes_per_second);
  set(CURLOPT_TIMEOUT, longest_transfer_seconds);
  set(CURLOPT_ERRORBUFFER, failure.data());
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_WRITEFUNCTION, take_body);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_PRIVATE})
    set(option, &transfer);

  auto ending = transfer.ending.get_future();
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(handle.get());
  }
  curl_multi_wakeup(transfers_);
  const CURLcode result = ending.get();

  WebReply& reply = transfer.reply;
  reply.result = reply.is_over_limit ? CURLE_OK : result;
  if (reply.result != CURLE_OK)
    reply.failure = failure[0] != '\0' ? failure.data() : curl_easy_strerror(result);
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &reply.status);
  curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
  reply.retry_after = retry_after;
  if (reply.status / 100 == 3 && !reply.header("location").empty()) {
    char* address = nullptr;
    curl_easy_getinfo(handle.get(), CURLINFO_REDIRECT_URL, &address);
    reply.redirect = address != nullptr ? address : url_from(request.url, reply.header("location"));
  }
  return std::move(reply);
}

}  // namespace archreg
