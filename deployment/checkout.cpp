#include "deployment/checkout.hpp"

#include <filesystem>

#include "support/files.hpp"

namespace archreg {
namespace {

std::string as_folder(const std::string& path) {
  const std::string real = real_path(path);
  return real.ends_with('/') ? real : real + "/";
}

}  // namespace

void Checkout::add(const std::string& path) { add_once(roots_, as_folder(path)); }

void Checkout::add_around(const std::string& folder) {
  add(folder);
  for (std::filesystem::path each = real_path(folder); each.has_relative_path();
       each = each.parent_path()) {
    if (archreg::exists((each / ".git").string())) return add(each.string());
  }
}

bool Checkout::holds(const std::string& path, const std::string& home) const {
  const std::string real = real_path(path);
  return std::ranges::any_of(roots_, [&](const std::string& root) {
    if (real + "/" == root) return true;
    if (!real.starts_with(root)) return false;
    const std::string below = real.substr(root.size() - 1);
    // A CI job's token is in .git, and a home's hidden files are no project's.
    const bool is_above_home = !home.empty() && as_folder(home).starts_with(root);
    return !contains(below, "/.git/") &&
           !(is_above_home && contains(below.substr(0, below.rfind("/.env")), "/."));
  });
}

}  // namespace archreg
