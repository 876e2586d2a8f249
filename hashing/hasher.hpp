#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_st;

namespace archreg {

// What OpenSSL's policy lets this process do, found by digesting. The two FIPS flags are for
// reports only: a host can block MD5 with both of them off.
struct CryptoPolicy {
  bool allows_md5 = false;
  bool allows_sha256 = false;
  bool openssl_fips = false;
  bool kernel_fips = false;
  std::string openssl_version;
  std::string configuration_file;
};
const CryptoPolicy& crypto_policy();

// Spares a program the loading of OpenSSL's messages, which archreg never shows. It holds for the
// whole process, so it is not for the library.
void do_without_openssl_messages();

// Digests that tell whether content changed. They secure nothing. Thread-safe.
class Hasher {
 public:
  // `algorithm` is auto, md5, sha256 or xxh3. Throws UsageError if the policy blocks it.
  explicit Hasher(const std::string& algorithm);

  const std::string& algorithm() const { return algorithm_; }

  // In hexadecimal.
  std::string digest(std::string_view bytes) const;
  std::optional<std::string> digest_file(const std::string& path) const;  // Nothing if unreadable.

 private:
  std::string algorithm_;
  std::shared_ptr<evp_md_st> method_;  // Null for XXH3.
};

// Detects damage to stored bytes, whichever algorithm is in use.
std::uint64_t checksum(std::string_view bytes);

// Takes no longer for a near miss than for a far one.
bool equal_in_constant_time(std::string_view first, std::string_view second);

}  // namespace archreg
