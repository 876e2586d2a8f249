#include "hashing/hasher.hpp"

#include <fmt/format.h>
#include <openssl/conf.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include <array>
#include <span>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"
#include "support/trace.hpp"

namespace archreg {
namespace {

using Method = std::shared_ptr<EVP_MD>;

// Fetches from the default library context with no properties of its own, which is the only way
// that obeys the host's policy, and digests once, since a provider may still refuse.
Method fetch_if_allowed(const char* name) {
  Method method(EVP_MD_fetch(nullptr, name, nullptr), EVP_MD_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  if (!method || EVP_Digest("", 0, digest.data(), nullptr, method.get(), nullptr) != 1) {
    ERR_clear_error();
    return nullptr;
  }
  return method;
}

std::string hexadecimal(std::span<const unsigned char> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// `next` gives the pieces of the input, then an empty one.
template <typename Next>
std::string openssl_digest(const EVP_MD* method, Next next) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool ok = state && EVP_DigestInit_ex(state.get(), method, nullptr) == 1;
  for (std::string_view piece = next(); ok && !piece.empty(); piece = next()) {
    ok = EVP_DigestUpdate(state.get(), piece.data(), piece.size()) == 1;
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (!ok || EVP_DigestFinal_ex(state.get(), digest.data(), &size) != 1) {
    throw Error("OpenSSL stopped computing digests; use --hash xxh3");
  }
  return hexadecimal({digest.data(), size});
}

template <typename Next>
std::string xxh3_digest(Next next) {
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state(XXH3_createState(),
                                                                              XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  for (std::string_view piece = next(); !piece.empty(); piece = next()) {
    XXH3_128bits_update(state.get(), piece.data(), piece.size());
  }
  const XXH128_hash_t digest = XXH3_128bits_digest(state.get());
  return fmt::format("{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace

const CryptoPolicy& crypto_policy() {
  static const CryptoPolicy policy = [] {
    CryptoPolicy found;
    found.allows_md5 = fetch_if_allowed("MD5") != nullptr;
    found.allows_sha256 = fetch_if_allowed("SHA2-256") != nullptr;
    found.openssl_fips = EVP_default_properties_is_fips_enabled(nullptr) == 1;
    found.kernel_fips = trim(read_file("/proc/sys/crypto/fips_enabled").value_or("")) == "1";
    found.openssl_version = OpenSSL_version(OPENSSL_VERSION_STRING);
    if (char* file = CONF_get1_default_config_file()) {
      found.configuration_file = file;
      OPENSSL_free(file);
    }
    return found;
  }();
  return policy;
}

void do_without_openssl_messages() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS, nullptr);
}

Hasher::Hasher(const std::string& algorithm) : algorithm_(algorithm) {
  const CryptoPolicy& policy = crypto_policy();
  const char* without_md5 = policy.allows_sha256 ? "sha256" : "xxh3";
  const char* automatic = policy.allows_md5 ? "md5" : without_md5;
  if (algorithm == "auto") algorithm_ = automatic;
  if (algorithm_ == "xxh3") return;
  const char* name = algorithm_ == "md5" ? "MD5" : "SHA-256";
  method_ = fetch_if_allowed(name);
  if (!method_) {
    throw UsageError(fmt::format(
        "hash {}: this host's OpenSSL policy ({}) blocks {}, and archreg does not bypass it; "
        "use --hash auto, which picks {} here",
        algorithm_, policy.configuration_file, name, automatic));
  }
}

std::string Hasher::digest(std::string_view bytes) const {
  const auto next = [&] { return std::exchange(bytes, {}); };
  return method_ ? openssl_digest(method_.get(), next) : xxh3_digest(next);
}

std::optional<std::string> Hasher::digest_file(const std::string& path) const {
  const Descriptor file = open_for_reading(path);
  if (!file) return std::nullopt;
  const TraceSpan span("hashing", algorithm_, path);
  std::string piece;
  bool failed = false;
  const auto next = [&]() -> std::string_view {
    piece.clear();
    if (!read_some(file.get(), piece)) failed = errno != 0;
    return piece;
  };
  std::string result = method_ ? openssl_digest(method_.get(), next) : xxh3_digest(next);
  if (failed) return std::nullopt;
  return result;
}

std::uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

bool equal_in_constant_time(std::string_view first, std::string_view second) {
  return first.size() == second.size() &&
         CRYPTO_memcmp(first.data(), second.data(), first.size()) == 0;
}

}  // namespace archreg
