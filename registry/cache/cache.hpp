#pragma once

#include <optional>
#include <string>

#include "config/settings.hpp"
#include "hashing/store.hpp"
#include "registry/cache/entry.hpp"
#include "support/environment.hpp"

namespace archreg {

// Decides when a stored inspection is the one that a fresh inspection would give. Thread-safe.
class Cache {
 public:
  // `environment` is the workers'. Throws UsageError if the hash is blocked.
  Cache(const Settings& settings, Environment environment);

  const Hasher& hasher() const { return hasher_; }
  const Store& store() const { return store_; }

  // This is the name in the store of the plugin's first entry. Entries that were made under other
  // values of the variables that it reads have names derived from it.
  std::string name_for(const Plugin& plugin, const std::string& rehearsal = {}) const;

  // A current entry, or nothing. Each rehearsal has an entry of its own, which its key chooses.
  std::optional<Entry> find(const Plugin& plugin, InputReader& reader,
                            const std::string& rehearsal = {}) const;

  enum class Freshness {
    fresh,
    fresh_with_new_stamps,  // Files were touched, but their content is the same.
    failure_expired,        // Its inputs are the same, but a failure in it has to be tried again.
    stale
  };
  Freshness check(Entry& entry, InputReader& reader) const;
  // This does the same, but takes expired failures out of the entry, or else calls it stale.
  Freshness drop_expired_failures(const Plugin& plugin, Entry& entry, InputReader& reader) const;

  // Throws Error.
  void save(const Plugin& plugin, const Entry& entry, const std::string& rehearsal = {}) const;

  // Spares `reader` the files that earlier inspections and rehearsals of this plugin have read.
  void recall_digests(const Plugin& plugin, InputReader& reader) const;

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
  std::optional<Entry> stored(const std::string& name) const;
  std::pair<std::string, std::optional<Entry>> load(const Plugin& plugin,
                                                    const std::string& rehearsal = {}) const;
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
