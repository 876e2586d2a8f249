#include "model/hub/fetch/hub_client.hpp"

#include <fmt/format.h>

#include "model/skeleton.hpp"
#include "support/error.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

constexpr int most_redirects = 10;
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

bool is_success(const WebReply& reply) {
  return reply.result == CURLE_OK && reply.status / 100 == 2;
}

bool may_pass(const WebReply& reply) {
  constexpr std::array outages{CURLE_OPERATION_TIMEDOUT, CURLE_COULDNT_CONNECT,
                               CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY,
                               CURLE_SSL_CONNECT_ERROR};
  constexpr std::array statuses{408L, 429L, 500L, 502L, 503L, 504L};
  if (reply.result != CURLE_OK)
    return was_cut_off(reply) || std::ranges::count(outages, reply.result) > 0;
  return std::ranges::count(statuses, reply.status) > 0;
}

// 0 if the server does not say.
std::int64_t wait_as_told(const WebReply& reply) {
  const auto renewal = reply.status == 429 ? wait_in(reply.header("ratelimit")) : std::nullopt;
  return std::max<std::int64_t>(renewal ? std::int64_t{*renewal} + 1 : 0, reply.retry_after);
}

[[noreturn]] void throw_no_reply(const WebReply& reply, const std::string& origin,
                                 const std::string& subject) {
  if (was_cut_off(reply) || (reply.result == CURLE_OPERATION_TIMEDOUT && reply.status != 0)) {
    throw Error(fmt::format("{} was cut off on its way from {} ({}); try again", subject, origin,
                            reply.failure));
  }
  const bool is_untrusted =
      reply.result == CURLE_PEER_FAILED_VERIFICATION || reply.result == CURLE_SSL_CACERT_BADFILE;
  throw Error(fmt::format("cannot reach {} ({}); {}", origin, reply.failure,
                          is_untrusted ? "name a file of the certificates to trust in SSL_CERT_FILE"
                                       : "check the network, HF_ENDPOINT and the proxy variables"));
}

}  // namespace

HubClient::HubClient(const HubAccount& account, HttpClient& http, HubToken token,
                     HubReference reference, double patience, WaitHandler on_wait)
    : account_(account),
      http_(http),
      token_(std::move(token)),
      reference_(std::move(reference)),
      patience_(patience),
      on_wait_(std::move(on_wait)),
      origin_(origin_of(account.endpoint)) {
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
    // A HEAD only asks the way, and the signature of another host's address may be for GET alone.
    if (request.wants_only_headers && origin != origin_) return {.status = 200};
    request.token = origin == origin_ ? token_.text : "";
    WebReply reply = http_.send(request);
    if (reply.redirect.empty()) return reply;
    request.url = reply.redirect;
  }
  throw Error(fmt::format("{} redirects more than {} times", origin_, most_redirects));
}

// Gives a success, or a refusal that no wait would change. `request` becomes the last one made.
WebReply HubClient::try_patiently(WebRequest& request, const std::string& subject) {
  const std::string start = request.url;
  double left = patience_;
  for (int tries = 1;; ++tries) {
    request.url = start;
    WebReply reply = follow_redirects(request);
    if (!may_pass(reply)) return reply;
    const std::int64_t told = wait_as_told(reply);
    const auto pause = pause_after(tries, told, left);
    try {
      if (!pause) refuse(reply, request, subject);
    } catch (const Error& error) {
      throw HubOutage(error.what());
    }
    left -= static_cast<double>(*pause);
    on_wait_(*pause, told > 0 ? "as the hub asks" : "to try the hub again");
    std::this_thread::sleep_for(std::chrono::seconds(*pause));
  }
}

WebReply HubClient::get(WebRequest& request, const std::string& subject) {
  WebReply reply = try_patiently(request, subject);
  if (!is_success(reply)) refuse(reply, request, subject);
  return reply;
}

// An address that the hub signs for a request with a Range serves no other range. So the way is
// asked once without one. Where that gives no address that works, it is asked for each range.
WebReply HubClient::get_part(WebRequest& request, const HubFile& file, FileAddress& address) {
  if (!address.direct) {
    WebRequest way{.url = address.on_hub, .wants_only_headers = true};
    address.direct = is_success(try_patiently(way, file.path)) ? way.url : "";
  }
  if (std::string& direct = *address.direct; !direct.empty()) {
    request.url = direct;
    if (WebReply reply = try_patiently(request, file.path); is_success(reply)) return reply;
    direct.clear();
  }
  request.url = address.on_hub;
  return get(request, file.path);
}

std::string HubClient::advice_on_token() const {
  if (token_.has_expired)
    return "run 'hf auth login', since the login in " + token_.origin + " has expired";
  return token_.text.empty() ? "set HF_TOKEN, or run 'hf auth login'"
                             : "see that the token in " + token_.origin + " may read it";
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
                            token_.text.empty() ? ", or set HF_TOKEN for a higher limit" : ""));
  }
  if (code == "EgressLimitReached") {
    throw Error(
        fmt::format("the quota for downloads from {} is used up{}{}; try again when it is renewed",
                    origin_, said.empty() ? "" : ": ", said));
  }
  if (said == "Access to this resource is disabled.")
    throw UsageError(fmt::format("{} is disabled on {}", name, origin_));
  if (code == "GatedRepo") {
    throw UsageError(fmt::format("{} is gated: ask for access on its page, {}/{}, and {}", name,
                                 origin_, name, advice_on_token()));
  }
  if (code == "RevisionNotFound")
    throw UsageError(fmt::format("{} has no revision '{}'", name, reference_.revision));
  if (code == "EntryNotFound" && !reference_.folder.empty() && contains(request.url, "/tree/")) {
    throw UsageError(fmt::format("{} has no folder '{}'", name, reference_.folder));
  }
  if (reply.status == 401 && !request.token.empty() && contains(said, "Invalid credentials")) {
    throw UsageError(fmt::format(
        "{} does not accept the token in {}; {}", origin_, token_.origin,
        token_.has_expired ? "it has expired, so run 'hf auth login'" : "make a new one"));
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

HubClient::FileAddress HubClient::address_of(const HubFile& file, const std::string& commit) const {
  return {fmt::format("{}/{}/resolve/{}/{}", account_.endpoint, reference_.repository, commit,
                      encoded_path(reference_.folder + "/" + file.path))};
}

std::string HubClient::read(const HubFile& file, ByteRange range, FileAddress& address) {
  bytes_asked_ += range.count;
  if (bytes_asked_ > largest_skeleton) {
    throw UsageError(fmt::format(
        "{} is over the limit of {} MiB without its weights; name one of its folders or GGUFs",
        reference_.repository, largest_skeleton >> 20));
  }
  const bool is_whole = range.count == file.size;
  WebRequest request{.url = address.on_hub,
                     .range = is_whole ? std::nullopt : std::optional(range),
                     .largest_body = range.count + room_for_refusal};
  WebReply reply = is_whole ? get(request, file.path) : get_part(request, file, address);
  const std::string origin = origin_of(request.url);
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
