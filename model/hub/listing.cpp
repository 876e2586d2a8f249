#include "model/hub/listing.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "diagnosis/protocol/record.hpp"
#include "model/skeleton_archive.hpp"
#include "support/json.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t largest_hub_file = 1ULL << 42;

[[noreturn]] void refuse_reply(const std::string& what) {
  throw Error("the reply is not " + what +
              "; check HF_ENDPOINT, and any proxy or login page on the way");
}

}  // namespace

bool is_commit(std::string_view revision) {
  return revision.size() == 40 &&
         revision.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string commit_in(std::string_view model_info) {
  const Json info = parse_json(model_info).value_or(Json());
  if (!info.contains("sha") || !info["sha"].is_string() ||
      !is_commit(info["sha"].get<std::string>())) {
    refuse_reply("a model's description with its commit");
  }
  return info["sha"];
}

std::vector<HubFile> files_in(std::string_view tree_page) {
  const Json page = parse_json(tree_page).value_or(Json());
  if (!page.is_array()) refuse_reply("a list of files");
  std::vector<HubFile> files;
  for (const Json& entry : page) {
    if (!entry.contains("type")) refuse_reply("a list of files");
    if (entry["type"] != "file") continue;
    const Json path = entry.value("path", Json());
    const Json size = entry.value("size", Json());
    if (!path.is_string() || !size.is_number_unsigned())
      refuse_reply("a list of files with their sizes");
    const HubFile& file = files.emplace_back(HubFile{path, size});
    if (!is_plain_path(file.path) ||
        std::ranges::any_of(file.path, [](unsigned char byte) { return byte < ' '; })) {
      throw Error("the hub lists a file whose name is not safe to use: " +
                  file.path.substr(0, longest_name));
    }
    if (file.size > largest_hub_file)
      throw Error("the hub lists " + file.path + " with a size over the limit of 4 TiB");
  }
  return files;
}

std::string next_page_in(std::string_view link) {
  for (const std::string& each : split(link, "<")) {
    const std::size_t end = each.find('>');
    if (end == std::string::npos) continue;
    if (has(split(replace_all(each.substr(end + 1), "\"", ""), "; ,"), "rel=next"))
      return each.substr(0, end);
  }
  return "";
}

std::optional<std::uint32_t> wait_in(std::string_view rate_limit) {
  const Strings fields = split(replace_all(std::string(rate_limit), " ", ""), ";,");
  const auto spent = std::ranges::find(fields, "r=0");
  if (spent == fields.end() || spent + 1 == fields.end() || !spent[1].starts_with("t="))
    return std::nullopt;
  return parse_number<std::uint32_t>(spent[1].substr(2));
}

std::optional<std::int64_t> pause_after(int tries, std::int64_t told, double left) {
  constexpr std::array<std::int64_t, 5> pauses{1, 2, 4, 8, 8};
  if (tries > std::ssize(pauses)) return std::nullopt;
  const std::int64_t pause = told > 0 ? told : pauses.at(static_cast<std::size_t>(tries) - 1);
  return static_cast<double>(pause) <= left ? std::optional(pause) : std::nullopt;
}

}  // namespace archreg
