#include <unistd.h>

#include "registry/snapshot/snapshot.hpp"
#include "support/error.hpp"
#include "tools/cli/commands.hpp"
#include "tools/text/difference_text.hpp"

namespace archreg::commands {

int snapshot(const Invocation& call) {
  const Snapshot now = snapshot_of_list(list_document(call));
  if (now.plugins.empty()) print_notice("warning: no plugin or engine was found");
  if (!write_all(STDOUT_FILENO, snapshot_text(now))) throw_system_error("cannot write the output");
  return 0;
}

int diff(const Invocation& call) {
  const Strings& files = call.line.operands;
  Snapshot before = read_snapshot(files[0]);
  // Through JSON text, as a file has been, so that names that are not UTF-8 compare alike.
  Snapshot after = files.size() > 1 ? read_snapshot(files[1])
                                    : snapshot_of_list(Json::parse(json_text(list_document(call))));
  if (const std::string& id = call.settings.plugin; !id.empty()) {
    for (Snapshot* each : {&before, &after}) {
      std::erase_if(each->plugins, [&](const auto& plugin) { return plugin.first != id; });
    }
    if (before.plugins.empty() && after.plugins.empty()) {
      throw UsageError("neither snapshot has a plugin with the id '" + id + "'");
    }
  }
  const Json difference = difference_json(before, after);
  call.print(difference, print_difference);
  return difference["has_loss"] == true ? 1 : 0;
}

}  // namespace archreg::commands
