#pragma once

#include <map>
#include <vector>

#include "registry/catalog/answer.hpp"

namespace archreg {

// Inspections turned into answers. It never changes, so any thread may read it.
class Catalog {
 public:
  explicit Catalog(std::vector<PluginState> plugins);

  // Throws UsageError for an invalid name or an unknown plugin id.
  Answer answer(const Question& question) const;

  const std::vector<PluginState>& plugins() const { return plugins_; }
  const PluginState& plugin(const std::string& id) const;  // Throws UsageError.

  // The names that any plugin, or the one with this id, is known to provide. Sorted.
  Strings names(const std::string& plugin_id = {}) const;

 private:
  std::vector<std::size_t> plugins_to_ask(const Question& question) const;
  std::size_t count_asked(const Question& question) const;
  Strings suggestions_for(const Question& question) const;

  std::vector<PluginState> plugins_;
  std::map<std::string, std::size_t> by_id_;
  std::map<std::string, std::vector<std::size_t>> providers_;
  Strings names_;
  // Those with something to say about any name: engines, and plugins whose names are not known.
  std::vector<std::size_t> always_asked_;
  std::size_t real_plugins_ = 0;
};

Diagnosis no_plugins();

[[noreturn]] void refuse_plugin_id(const std::string& id, const Strings& known);

// Throws UsageError.
void check_question(const Question& question);

}  // namespace archreg
