#include "model/hub/fetch/hub_client.hpp"

#include <fmt/format.h>

#include "model/skeleton.hpp"
#include "support/error.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

constexpr int most_redirects = 10;
constexpr int most_tries = 3;
constexpr int most_tries_as_told = 6;
constexpr std::int64_t longest_wait_seconds = 60;  // For one request, over all of its tries.
constexpr std::size_t most_pages = 2000;
constexpr std::uint64_t largest_document = 16 << 20;
constexpr std::uint64_t largest_listing = 128 << 20;
constexpr std::uint64_t room_for_refusal = 16 << 10;

std::string encoded_path(const std::string& path) {
  Strings parts = split(path, "/");
  for (std::string& part : parts) part = url_encode(part);
  return join(parts, "/");
}

bool was_cut_off(const WebReply& reply) {
  constexpr std::array results{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR,
                               CURLE_GOT_NOTHING,  CURLE_HTTP2,      CURLE_HTTP2_STREAM};
  return std::ranges::count(results, reply.result) > 0;
}

bool may_pass(const WebReply& reply) {
  if (reply.result != CURLE_OK)
    return was_cut_off(reply) || reply.result == CURLE_OPERATION_TIMEDOUT;
  return reply.status == 408 || reply.status == 429 || (reply.status >= 500 && reply.status <= 504);
}

// 0 if the server does not say.
std::int64_t wait_as_told(const WebReply& reply) {
  const auto renewal = reply.status == 429 ? wait_in(reply.header("ratelimit")) : std::nullopt;
  return std::max<std::int64_t>(renewal ? std::int64_t{*renewal} + 1 : 0, reply.retry_after);
}

[[noreturn]] void throw_no_reply(const WebReply& reply, const std::string& origin,
                                 const std::string& subject) {
  if (was_cut_off(reply) || (reply.result == CURLE_OPERATION_TIMEDOUT && reply.status != 0)) {
    throw Error(fmt::format("{} was cut off on its way from {} in {} tries ({}); try again",
                            subject, origin, most_tries, reply.failure));
  }
  const bool is_untrusted =
      reply.result == CURLE_PEER_FAILED_VERIFICATION || reply.result == CURLE_SSL_CACERT_BADFILE;
  throw Error(fmt::format("cannot reach {} ({}); {}", origin, reply.failure,
                          is_untrusted ? "name a file of the certificates to trust in SSL_CERT_FILE"
                                       : "check the network, HF_ENDPOINT and the proxy variables"));
}

}  // namespace

HubClient::HubClient(const HubAccount& account, HubReference reference, ProgressHandler on_progress)
    : account_(account),
      reference_(std::move(reference)),
      on_progress_(std::move(on_progress)),
      origin_(origin_of(account.endpoint)),
      http_(account) {
  if (origin_.empty()) throw UsageError("HF_ENDPOINT is not a web address");
}

// Redirects are followed here, since older libcurls keep a token for another port or scheme.
WebReply HubClient::follow_redirects(WebRequest& request) {
  for (int count = 0; count <= most_redirects; ++count) {
    const std::string origin = origin_of(request.url);
    if (!origin.starts_with("https://") &&
        !(origin.starts_with("http://") && origin_.starts_with("http://"))) {
      throw Error(origin_ + " sent archreg on to an address that is not HTTPS");
    }
    request.has_token = origin == origin_ && !account_.token.empty();
    WebReply reply = http_.get(request);
    if (reply.redirect.empty()) return reply;
    request.url = reply.redirect;
  }
  throw Error(fmt::format("{} redirects more than {} times", origin_, most_redirects));
}

WebReply HubClient::get(WebRequest& request, const std::string& subject) {
  std::int64_t waited = 0;
  for (int tries = 1;; ++tries) {
    WebReply reply = follow_redirects(request);
    if (reply.result == CURLE_OK && reply.status / 100 == 2) return reply;
    const std::int64_t told = wait_as_told(reply);
    waited += told;
    if (!may_pass(reply) || tries >= (told > 0 ? most_tries_as_told : most_tries) ||
        told > longest_wait_seconds || waited > longest_wait_seconds) {
      refuse(reply, request, subject);
    }
    if (told > 0) on_progress_(fmt::format("waiting {} s, as the hub asks", told));
    std::this_thread::sleep_for(std::chrono::milliseconds(told > 0 ? told * 1000 : tries * 400L));
  }
}

std::string HubClient::advice_on_token() const {
  return account_.token.empty() ? "set HF_TOKEN, or run 'hf auth login'"
                                : "see that the token in " + account_.token_origin + " may read it";
}

void HubClient::refuse(const WebReply& reply, const WebRequest& request,
                       const std::string& subject) const {
  const std::string origin = origin_of(request.url);
  if (reply.result != CURLE_OK) throw_no_reply(reply, origin, subject);
  const std::string code = reply.header("x-error-code");
  const std::string said = reply.header("x-error-message");
  const std::string& name = reference_.repository;
  if (reply.status == 429) {
    const std::int64_t told = wait_as_told(reply);
    throw Error(fmt::format("{} limits the rate of requests; try again {}{}", origin,
                            told > 0 ? fmt::format("in {} s", told) : "later",
                            account_.token.empty() ? ", or set HF_TOKEN for a higher limit" : ""));
  }
  if (code == "GatedRepo") {
    throw UsageError(fmt::format("{} is gated: ask for access on its page, {}/{}, and {}", name,
                                 origin_, name, advice_on_token()));
  }
  if (code == "RevisionNotFound")
    throw UsageError(fmt::format("{} has no revision '{}'", name, reference_.revision));
  if (code == "EntryNotFound" && !reference_.folder.empty() && contains(request.url, "/tree/")) {
    throw UsageError(fmt::format("{} has no folder '{}'", name, reference_.folder));
  }
  if (reply.status == 401 && request.has_token && contains(said, "Invalid credentials")) {
    throw UsageError(fmt::format("{} does not accept the token in {}; make a new one", origin_,
                                 account_.token_origin));
  }
  // The hub gives the same reply for both, so as not to reveal private names.
  if (origin == origin_ &&
      (code == "RepoNotFound" ||
       (code.empty() && (reply.status == 401 || (reply.status == 404 && subject == name))))) {
    const bool may_be_revision = code.empty() && reference_.revision != "main";
    throw UsageError(fmt::format("{}{} does not exist on {}, or is private; check the name, or {}",
                                 name, may_be_revision ? "@" + reference_.revision : "", origin_,
                                 advice_on_token()));
  }
  const std::string message = fmt::format("{} refuses {} with HTTP {}{}{}", origin, subject,
                                          reply.status, said.empty() ? "" : ": ", said);
  if (origin == origin_ && reply.status == 403)
    throw UsageError(message + "; " + advice_on_token());
  throw Error(message);
}

WebReply HubClient::get_document(const std::string& url) {
  WebRequest request{.url = url, .largest_body = largest_document};
  WebReply reply = get(request, reference_.repository);
  if (reply.is_over_limit)
    throw Error(
        fmt::format("a reply of {} is over the limit of {} MiB", origin_, largest_document >> 20));
  return reply;
}

std::string HubClient::commit() {
  return commit_in(get_document(fmt::format("{}/api/models/{}/revision/{}", account_.endpoint,
                                            reference_.repository, url_encode(reference_.revision)))
                       .body);
}

std::vector<HubFile> HubClient::files(const std::string& commit) {
  const std::string& folder = reference_.folder;
  const std::string below = folder.empty() ? "" : folder + "/";
  std::string url =
      fmt::format("{}/api/models/{}/tree/{}{}{}?recursive=true&expand=false", account_.endpoint,
                  reference_.repository, commit, folder.empty() ? "" : "/", encoded_path(folder));
  std::map<std::string, std::uint64_t> sizes;
  Strings pages;
  for (std::uint64_t bytes = 0; !url.empty();) {
    if (has(pages, url)) throw Error(origin_ + " lists the files in pages that never end");
    pages.push_back(url);
    const WebReply reply = get_document(url);
    for (const HubFile& file : files_in(reply.body)) {
      if (file.path.starts_with(below)) sizes[file.path.substr(below.size())] = file.size;
    }
    bytes += reply.body.size();
    if (pages.size() > most_pages || sizes.size() > most_skeleton_files ||
        bytes > largest_listing) {
      throw Error(fmt::format(
          "the list of files of {} is over the limit of {} files, {} pages or {} MiB",
          reference_.repository, most_skeleton_files, most_pages, largest_listing >> 20));
    }
    const std::string next = next_page_in(reply.header("link"));
    url = next.empty() ? "" : url_from(url, next);
    if (url.empty() && !next.empty())
      throw Error(origin_ + " gives no valid address for the next page of files");
  }
  std::vector<HubFile> files;
  for (const auto& [path, size] : sizes) {
    const auto inner = sizes.lower_bound(path + "/");
    if (inner != sizes.end() && inner->first.starts_with(path + "/")) {
      throw Error("the hub lists " + path + " as both a file and a folder");
    }
    files.push_back({path, size});
  }
  return files;
}

std::string HubClient::address_of(const HubFile& file, const std::string& commit) const {
  return fmt::format("{}/{}/resolve/{}/{}", account_.endpoint, reference_.repository, commit,
                     encoded_path(reference_.folder + "/" + file.path));
}

std::string HubClient::read(const HubFile& file, ByteRange range, std::string& address) {
  bytes_asked_ += range.count;
  if (bytes_asked_ > largest_skeleton) {
    throw UsageError(fmt::format(
        "{} is over the limit of {} MiB without its weights; name one of its folders or GGUFs",
        reference_.repository, largest_skeleton >> 20));
  }
  const bool is_whole = range.count == file.size;
  WebRequest request{.url = address,
                     .range = is_whole ? std::nullopt : std::optional(range),
                     .largest_body = range.count + room_for_refusal};
  WebReply reply = get(request, file.path);
  address = request.url;
  const std::string origin = origin_of(address);
  if (!is_whole && reply.status != 206) {
    throw Error(
        fmt::format("{} ignores Range, and would send all {} bytes of {}; use a mirror or proxy "
                    "that honours it, "
                    "or download the model and check its folder",
                    origin, file.size, file.path));
  }
  const std::string wanted =
      fmt::format("bytes {}-{}/{}", range.offset, range.offset + range.count - 1, file.size);
  if (reply.is_over_limit || reply.body.size() != range.count ||
      (!is_whole && reply.header("content-range") != wanted)) {
    throw Error(fmt::format(
        "what {} sent for {} is cut off, or is not the part that was asked of a file of {} bytes; "
        "try again",
        origin, file.path, file.size));
  }
  return std::move(reply.body);
}

}  // namespace archreg
