#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "support/descriptor.hpp"

namespace archreg {

// The cache's folder. Any number of processes and hosts may share it.
class Store {
 public:
  explicit Store(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }

  std::optional<std::string> load(const std::string& name) const;
  void save(const std::string& name, std::string_view bytes) const;  // Throws Error.

  // What was fetched from a hub, by a text that says all of what it is. Saving throws Error.
  std::optional<std::string> load_download(const std::string& key) const;
  void save_download(const std::string& key, std::string_view bytes) const;

  // Waits for whoever is making this entry, and keeps others waiting until the result is closed.
  // It gives up after `patience` seconds, or at once where there can be no lock: that costs only
  // a second inspection.
  Descriptor lock(const std::string& name, double patience, const std::stop_token& stop) const;

  struct File {
    std::string name;
    std::uint64_t bytes = 0;
    std::int64_t modified = 0;  // Seconds since the epoch.
    bool is_draft = false;      // Being written, or left by a killed process.
    bool is_download = false;

    bool is_entry() const { return !is_draft && !is_download; }
  };
  std::vector<File> files() const;  // archreg's own only, oldest first.

  // Returns how many were removed. Throws Error.
  std::size_t remove_if(const std::function<bool(const File&)>& is_unwanted) const;
  std::size_t shrink_to(std::uint64_t bytes) const;

 private:
  void create_folder() const;

  std::string folder_;  // Empty if there is none.
};

}  // namespace archreg
