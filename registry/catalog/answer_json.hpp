#pragma once

// The documents that the CLI, the library and HTTP all give.

#include "registry/catalog/catalog.hpp"
#include "support/json.hpp"

namespace archreg {

Json answer_json(const Answer& answer);

// `plugin_id` is empty for all plugins.
Json list_json(const Catalog& catalog, const std::string& plugin_id);
Json plugins_json(const Catalog& catalog, const std::string& plugin_id);

// supported, failed, unsupported (it declined), skipped (it is no plugin) or pending.
std::string_view plugin_status(const PluginState& state);

// What `archreg inspect` prints.
Json inspection_json(const PluginState& state);

}  // namespace archreg
