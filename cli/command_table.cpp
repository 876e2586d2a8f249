#include "cli/command_table.hpp"

#include "cli/commands.hpp"
#include "config/options.hpp"

namespace archreg {

const std::vector<Command>& command_table() {
  static const std::vector<Command> table = [] {
    const std::string finding = "--plugin-dir --plugin-file --engine --adapter-dir --plugin ";
    const std::string inspecting =
        "--cache-dir --cache-limit --refresh --hash --timeout --memory-limit --experiment-budget "
        "--ptrace --env --trace ";
    const std::string scanning = finding + inspecting + "--jobs ";
    const std::string answering = scanning + "--server --token-file ";
    const std::string listening = "--socket --listen ";
    const auto flags = [](const std::string& own) {
      return split(own + " --json --config --options", " ");
    };
    Strings every_setting{"--config", "--options"};
    for (const Option& option : options()) every_setting.emplace_back(option.flag);

    return std::vector<Command>{
        {"", "query", "NAME", "Will this architecture load here, and if not, why?",
         flags(answering + "--require --verbose"), commands::query},
        {"", "check", "MODEL...",
         "Will this model start, with the arguments after --, and if not, why?",
         flags(answering +
               "--require --depth --allow --strict --memory-budget --device --devices "
               "--shm-size --trust-remote-code --save-skeleton --verbose --models-from --junit "
               "--fix-budget --hub-patience --file --mount --sarif"),
         commands::check},
        {"", "fit", "MODEL", "The fewest of each GPU, and the arguments, with which it starts",
         flags(scanning + "--device --context --concurrency --memory-budget --shm-size --allow "
                          "--trust-remote-code --fix-budget --hub-patience"),
         commands::fit},
        {"", "list", "", "Every architecture, and failures grouped by cause", flags(answering),
         commands::list},
        {"", "inspect", "FILE", "Inspect one .so, or explain why any library does not load",
         flags(inspecting), commands::inspect},
        {"", "run", "-- COMMAND...",
         "Run a command, and name the root cause and the fix if it fails",
         flags("--report --termination-log --notice-after --ptrace --env --adapter-dir "
               "--fix-budget --cache-dir"),
         commands::run},
        {"", "explain", "[LOG]", "Name the root cause of a failed launch from its output, or stdin",
         flags("--adapter-dir"), commands::explain},
        {"", "doctor", "", "The host, the engines and every failure, fit for a bug report",
         flags(scanning), commands::doctor},
        {"", "snapshot", "[MODEL...]",
         "Print what this installation supports and starts, as a file to keep",
         flags(answering + "--allow --models-from --memory-budget --device --devices "
                           "--shm-size --trust-remote-code"),
         commands::snapshot},
        {"", "diff", "OLD [NEW]", "Compare snapshots, or one with now; exits 1 on a loss",
         flags(answering + "--allow --models-from --shm-size --trust-remote-code"), commands::diff},
        {"", "serve", "", "Run the daemon",
         flags(scanning + listening +
               "--socket-mode --token-file --allowed-host --require-architecture --require-model "
               "--keep-warm --fix-budget --allow --memory-budget --device --devices"),
         commands::serve},
        {"", "health", "", "Probe a daemon's readiness; exits 0 or 1",
         flags(listening + "--server"), commands::health},
        {"", "config", "", "The settings in force, and where each comes from", every_setting,
         commands::config},
        {"cache", "warm", "", "Inspect whatever is not cached", flags(scanning),
         commands::cache_warm},
        {"cache", "stats", "", "The cache's place and size",
         flags("--cache-dir --cache-limit --hash"), commands::cache_stats},
        {"cache", "explain", "",
         "Whether each engine and plugin would hit, and what changed if not",
         flags(finding + "--cache-dir --hash --timeout --memory-limit --env"),
         commands::cache_explain},
        {"cache", "prune", "", "Remove entries that cannot hit, and keep the size bound",
         flags("--cache-dir --cache-limit"), commands::cache_prune},
        {"cache", "clear", "", "Remove every entry", flags("--cache-dir"), commands::cache_clear},
        {"engines", "install", "NAME[@VERSION]...",
         "Install engines in the cache folder, for --engine NAME@VERSION",
         flags("--cache-dir --adapter-dir"), commands::engines_install},
        {"engines", "list", "", "The engines that archreg has installed", flags("--cache-dir"),
         commands::engines_list},
        {"engines", "remove", "NAME@VERSION...", "Remove such engines", flags("--cache-dir"),
         commands::engines_remove},
    };
  }();
  return table;
}

}  // namespace archreg
