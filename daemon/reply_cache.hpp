#pragma once

#include <map>
#include <memory>
#include <string>

#include "registry/catalog/catalog.hpp"

namespace archreg {

// Documents already made from one catalog, by request target. A catalog never changes, so they
// cannot go stale. It starts afresh when it is full, which bounds what unknown names can take.
class ReplyCache {
 public:
  const std::string* find(const std::shared_ptr<const Catalog>& catalog, std::string_view target) {
    if (catalog_.lock() != catalog) {
      catalog_ = catalog;
      clear();
    }
    const auto found = documents_.find(target);
    return found != documents_.end() ? &found->second : nullptr;
  }

  // For the catalog of the last `find`.
  const std::string& keep(std::string_view target, std::string document) {
    const std::size_t size = target.size() + document.size();
    if (bytes_ + size > most_bytes) clear();
    bytes_ += size;
    return documents_.insert_or_assign(std::string(target), std::move(document)).first->second;
  }

 private:
  static constexpr std::size_t most_bytes = 2 << 20;

  void clear() {
    documents_.clear();
    bytes_ = 0;
  }

  std::weak_ptr<const Catalog> catalog_;
  std::map<std::string, std::string, std::less<>> documents_;
  std::size_t bytes_ = 0;
};

}  // namespace archreg
