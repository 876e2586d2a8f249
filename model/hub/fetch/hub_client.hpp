#pragma once

#include <atomic>
#include <functional>

#include "model/hub/fetch/http_client.hpp"
#include "model/hub/listing.hpp"
#include "model/hub/reference.hpp"

namespace archreg {

// Reads one repository, with retries, and says in a user's terms why it could not: UsageError for
// what they can put right, and otherwise Error. Thread-safe.
class HubClient {
 public:
  using ProgressHandler = std::function<void(const std::string&)>;

  HubClient(const HubAccount& account, HubReference reference, ProgressHandler on_progress);

  std::string commit();
  // Paths are relative to the reference's folder.
  std::vector<HubFile> files(const std::string& commit);

  std::string address_of(const HubFile& file, const std::string& commit) const;
  // `address` becomes where redirects led, so that further reads go straight there.
  std::string read(const HubFile& file, ByteRange range, std::string& address);

 private:
  WebReply get(WebRequest& request, const std::string& subject);
  WebReply follow_redirects(WebRequest& request);
  WebReply get_document(const std::string& url);
  [[noreturn]] void refuse(const WebReply& reply, const WebRequest& request,
                           const std::string& subject) const;
  std::string advice_on_token() const;

  const HubAccount& account_;
  HubReference reference_;
  ProgressHandler on_progress_;
  std::string origin_;
  HttpClient http_;
  std::atomic<std::uint64_t> bytes_asked_ = 0;
};

}  // namespace archreg
