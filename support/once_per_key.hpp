#pragma once

#include <functional>
#include <future>
#include <map>
#include <mutex>

namespace archreg {

// Makes each key's value once, however many threads ask for it. An exception is kept as a value is.
template <typename Key, typename Value>
class OncePerKey {
 public:
  Value get(const Key& key, std::function<Value()> make) {
    std::unique_lock lock(mutex_);
    std::shared_future<Value>& kept = values_[key];
    if (!kept.valid()) kept = std::async(std::launch::deferred, std::move(make));
    const std::shared_future<Value> value = kept;
    lock.unlock();
    return value.get();
  }

  void keep_only(const std::function<bool(const Key&)>& is_wanted) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(values_, [&](const auto& entry) { return !is_wanted(entry.first); });
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_future<Value>> values_;
};

}  // namespace archreg
