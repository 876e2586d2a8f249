#pragma once

// What a hub's replies say. They are untrusted, and all of these throw Error for a wrong one.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace archreg {

struct HubFile {
  std::string path;
  std::uint64_t size = 0;
};

bool is_commit(std::string_view revision);
std::string commit_in(std::string_view model_info);

// The files on one page of the `tree` API, with paths that stay inside the repository.
std::vector<HubFile> files_in(std::string_view tree_page);

// The address in a Link header that has rel="next"; empty if there is none.
std::string next_page_in(std::string_view link);

// The seconds until a RateLimit header's spent quota is renewed.
std::optional<std::uint32_t> wait_in(std::string_view rate_limit);

// The seconds to pause after so many failed tries of one request, as huggingface_hub does. `told`
// is what the server asked for, or 0. Nothing if that was the last try, or the pause is over
// `left`.
std::optional<std::int64_t> pause_after(int tries, std::int64_t told, double left);

}  // namespace archreg
