#pragma once

#include <atomic>
#include <functional>

#include "model/hub/fetch/token.hpp"
#include "model/hub/listing.hpp"
#include "model/hub/reference.hpp"
#include "support/error.hpp"

namespace archreg {

// The hub was down or busy for as long as archreg would wait.
class HubOutage : public Error {
 public:
  using Error::Error;
};

// Reads one repository, with retries, and says in a user's terms why it could not: UsageError for
// what they can put right, and otherwise Error. Thread-safe.
class HubClient {
 public:
  using WaitHandler = std::function<void(std::int64_t seconds, const std::string& reason)>;

  // It waits for up to `patience` seconds over the tries of one request.
  HubClient(const HubAccount& account, HttpClient& http, HubToken token, HubReference reference,
            double patience, WaitHandler on_wait);

  std::string commit();
  // Paths are relative to the reference's folder.
  std::vector<HubFile> files(const std::string& commit);

  struct FileAddress {
    std::string on_hub;
    std::optional<std::string> direct;  // Where that leads, once it was asked; empty if nowhere.
  };
  FileAddress address_of(const HubFile& file, const std::string& commit) const;
  std::string read(const HubFile& file, ByteRange range, FileAddress& address);

 private:
  WebReply follow_redirects(WebRequest& request);
  WebReply try_patiently(WebRequest& request, const std::string& subject);
  WebReply get(WebRequest& request, const std::string& subject);
  WebReply get_part(WebRequest& request, const HubFile& file, FileAddress& address);
  WebReply get_document(const std::string& url);
  [[noreturn]] void refuse(const WebReply& reply, const WebRequest& request,
                           const std::string& subject) const;
  std::string advice_on_token() const;

  const HubAccount& account_;
  HttpClient& http_;
  HubToken token_;
  HubReference reference_;
  double patience_;
  WaitHandler on_wait_;
  std::string origin_;
  std::atomic<std::uint64_t> bytes_asked_ = 0;
};

}  // namespace archreg
