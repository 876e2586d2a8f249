#include "model/hub/reference.hpp"

#include <fmt/format.h>

#include "model/gguf_choice.hpp"
#include "model/hub_cache.hpp"
#include "model/readers.hpp"
#include "model/skeleton_archive.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/secrets.hpp"
#include "support/url.hpp"

namespace archreg {
namespace {

constexpr std::string_view hub_scheme = "hf://";

std::string without_scheme(const std::string& address) {
  const std::size_t end = address.find("://");
  return end == std::string::npos ? address : address.substr(end + 3);
}

// What follows the hub's own host or the endpoint. Nothing for the address of another site.
std::optional<std::string> path_on_hub(const std::string& address, const Environment& environment) {
  const std::string rest = without_scheme(address);
  const std::string endpoint = without_scheme(hub_endpoint(environment));
  for (const std::string& site : Strings{endpoint.substr(endpoint.find('@') + 1), "huggingface.co",
                                         "www.huggingface.co", "hf.co"}) {
    if (lower_case(rest + "/").starts_with(lower_case(site) + "/")) return rest.substr(site.size());
  }
  return std::nullopt;
}

bool names_file(const std::string& path) {
  return is_gguf_name(path) || is_weights_name(path) || path.ends_with(".json") ||
         path.ends_with(".md");
}

// Takes the revision from the front of `parts`. Those of pull requests have slashes of their own.
std::string take_revision(Strings& parts) {
  const bool is_special =
      parts.size() >= 3 && parts[0] == "refs" && has({"pr", "convert", "heads", "tags"}, parts[1]);
  const auto end = parts.begin() + (is_special ? 3 : 1);
  std::string revision = join({parts.begin(), end}, "/");
  parts.erase(parts.begin(), end);
  return revision;
}

void take_path(Strings parts, bool is_file, HubReference& reference) {
  if (!parts.empty() && is_gguf_name(parts.back())) {
    reference.quant = join(parts, "/");
    return;
  }
  if (is_file && !parts.empty()) parts.pop_back();
  reference.folder = join(parts, "/");
}

// `parts` follow the repository's name. Its other pages, such as "discussions", stand for all of
// it.
void take_page(Strings parts, HubReference& reference) {
  if (parts.size() < 2 || !has({"tree", "blob", "resolve", "raw", "commit"}, parts[0])) return;
  const bool is_file = parts[0] != "tree";
  parts.erase(parts.begin());
  reference.revision = take_revision(parts);
  take_path(std::move(parts), is_file, reference);
}

}  // namespace

std::string HubReference::root() const {
  return fmt::format("{}{}{}{}", hub_scheme, repository, folder.empty() ? "" : "/", folder);
}

std::string HubReference::text() const {
  std::string name = std::string(hub_scheme) + repository;
  if (revision != "main") name += "@" + url_encode(revision);
  for (const std::string& part : split(folder, "/")) name += "/" + url_encode(part);
  return quant.empty() ? name : name + ":" + quant;
}

std::string hub_endpoint(const Environment& environment) {
  std::string endpoint(trim(environment.get("HF_ENDPOINT")));
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

bool is_hub_offline(const Environment& environment) {
  const std::string own = environment.get("HF_HUB_OFFLINE");
  return has({"1", "ON", "YES", "TRUE"},
             upper_case(own.empty() ? environment.get("TRANSFORMERS_OFFLINE") : own));
}

bool is_hub_address(const std::string& name) {
  // A browser's bar shows an address without its scheme.
  return starts_with_any(lower_case(name), {hub_scheme, "https://", "http://"}) ||
         (name.starts_with("huggingface.co/") && !exists(name));
}

HubReference parse_hub_reference(const std::string& name, const Environment& environment) {
  const auto refuse = [&](const std::string& problem) {
    return UsageError(fmt::format("{} {}", Secrets(environment).masked(name), problem));
  };
  const bool is_page = !lower_case(name).starts_with(hub_scheme);
  auto path = is_page ? path_on_hub(name.substr(0, name.find_first_of("?#")), environment)
                      : without_scheme(name);
  if (!path) throw refuse("is not on the Hugging Face hub; for a mirror, set HF_ENDPOINT to it");

  HubReference reference;
  if (const std::size_t colon = path->find(':'); colon != std::string::npos) {
    reference.quant = path->substr(colon + 1);
    if (reference.quant == "latest") reference.quant.clear();
    path->resize(colon);
  }
  const std::size_t at = is_page ? std::string::npos : path->find('@');
  Strings parts = split(path->substr(0, at), "/");
  if (parts.size() > 2 && parts[0] == "models") parts.erase(parts.begin());
  if (parts.size() > 1 && has({"datasets", "spaces", "collections", "papers", "docs"}, parts[0])) {
    throw refuse("is among the hub's " + parts[0] + ", and is not a model");
  }
  // The oldest models have no organisation.
  const bool is_bare =
      parts.size() < 2 || (is_page && parts.size() > 2 && has({"tree", "blob"}, parts[1]));
  const auto rest = parts.begin() + std::min<long>(std::ssize(parts), is_bare ? 1 : 2);
  reference.repository = join({parts.begin(), rest}, "/");
  if (reference.repository.ends_with(".git"))
    reference.repository.resize(reference.repository.size() - 4);
  parts.erase(parts.begin(), rest);
  if (at != std::string::npos) {
    Strings after = split(path->substr(at + 1), "/");
    reference.revision = after.empty() ? "" : take_revision(after);
    parts.insert(parts.end(), after.begin(), after.end());
  }
  for (std::string& part : parts) part = url_decode(part).value_or(part);
  if (is_page) {
    take_page(parts, reference);
  } else {
    take_path(parts, !parts.empty() && names_file(parts.back()), reference);
  }
  if (!is_page) reference.revision = url_decode(reference.revision).value_or(reference.revision);

  const auto is_sound = [](const std::string& part) {
    return is_valid_name(part) && is_plain_path(part);
  };
  if (!is_hub_name(reference.repository) || !is_sound(reference.revision) ||
      (!reference.folder.empty() && !is_sound(reference.folder)) ||
      (!reference.quant.empty() && !is_sound(reference.quant))) {
    throw refuse(
        "names no model; expected hf://ORG/NAME[@REVISION][:QUANT], or the address of its page");
  }
  return reference;
}

}  // namespace archreg
