#pragma once

#include <optional>
#include <string>

#include "config/settings.hpp"
#include "registry/cache/store.hpp"
#include "support/environment.hpp"

namespace archreg {

// Decides when a stored inspection is the one that a fresh inspection would give. Thread-safe.
class Cache {
 public:
  // `environment` is the workers'. Throws UsageError if the hash is blocked.
  Cache(const Settings& settings, Environment environment);

  const Hasher& hasher() const { return hasher_; }
  const Store& store() const { return store_; }

  // The entry's name in the store.
  std::string name_for(const Plugin& plugin) const;

  // A current entry, or nothing.
  std::optional<Entry> find(const Plugin& plugin, InputReader& reader) const;

  // Whether `entry` can still be used. Stamps that were confirmed by content are renewed. An entry
  // has lapsed if it holds a failure, and only that failure's terms no longer hold.
  enum class Standing { current, renewed, lapsed, outdated };
  Standing check(Entry& entry, InputReader& reader) const;
  // The same, but an entry that has lapsed is outdated, or else loses its failed architectures.
  Standing salvage(const Plugin& plugin, Entry& entry, InputReader& reader) const;

  // `earlier` is null, or a current entry to add to. `start` divides changes before the inspection
  // from those during it.
  Entry make_entry(const Plugin& plugin, Inspection inspection, const Entry* earlier,
                   std::int64_t start, InputReader& reader) const;

  // Why `find` gives nothing; empty if it would hit.
  Strings explain(const Plugin& plugin, InputReader& reader) const;

  // Removes what can hit for nobody, then keeps the size bound. Returns how many files went.
  std::size_t prune() const;
  std::size_t keep_size_bound() const { return store_.shrink_to(size_bound_); }

 private:
  Conditions variables_now(Conditions variables) const;
  Conditions whole_environment() const;
  Strings changes_to_failure(const Entry& entry) const;
  Strings other_changes(const Entry& entry) const;

  Hasher hasher_;
  Store store_;
  Environment environment_;
  Conditions conditions_;
  std::string conditions_text_;
  std::string limits_;
  double timeout_;
  std::uint64_t memory_limit_;
  std::uint64_t size_bound_;
};

}  // namespace archreg
