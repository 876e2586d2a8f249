#include "config/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>

#include "config/yaml_source.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

struct Command {
  std::string_view name;
  std::string_view operand;
  std::string_view help;
};

constexpr std::array commands{
    Command{"query", "NAME", "Will this architecture load here, and if not, why?"},
    Command{"check", "MODEL", "The same for a model's folder, file or cached hub name; - is stdin"},
    Command{"list", "", "Every architecture, and failures grouped by cause"},
    Command{"inspect", "FILE", "Inspect one .so, or explain why any library does not load"},
    Command{"run", "-- COMMAND...", "Run a command, and diagnose a crash in its process tree"},
    Command{"doctor", "", "The host, the engines and every failure, fit for a bug report"},
    Command{"snapshot", "", "Print what this installation supports, as a file to keep"},
    Command{"diff", "OLD [NEW]", "Compare snapshots, or one with now; exits 1 on a loss"},
    Command{"serve", "", "Run the daemon"},
    Command{"health", "", "Probe a daemon's readiness; exits 0 or 1"},
    Command{"config", "", "The settings in force, and where each comes from"},
    Command{"cache warm", "", "Inspect whatever is not cached"},
    Command{"cache stats", "", "The cache's place and size"},
    Command{"cache explain", "", "Whether each plugin would hit, and what changed if not"},
    Command{"cache prune", "", "Remove entries that cannot hit, and keep the size bound"},
    Command{"cache clear", "", "Remove every entry"},
};

std::string overview() {
  std::string text =
      "archreg: will this model architecture load here, and if not, exactly why?\n\n"
      "Usage: archreg COMMAND [OPTIONS]\n\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<19}{}\n", fmt::format("{} {}", command.name, command.operand),
                        command.help);
  }
  return text +
         "\nExit status: 0 supported, 1 unsupported, 2 wrong usage or settings,\n"
         "3 failed or undetermined, 4 archreg's own trouble.\n"
         "Run 'archreg COMMAND --help' for the options.\n";
}

// Removes the command's words from the front of `arguments`.
const Command& take_command(Strings& arguments) {
  std::string name = arguments.front();
  std::size_t words = 1;
  if (name == "cache" && arguments.size() > 1 && !arguments[1].starts_with('-')) {
    name += " " + arguments[words++];
  }
  const auto* found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) {
    arguments.erase(arguments.begin(), arguments.begin() + static_cast<long>(words));
    return *found;
  }
  if (name.starts_with("cache")) {
    throw UsageError("'archreg cache' takes one of warm, stats, explain, prune, clear");
  }
  if (name.starts_with('-')) throw UsageError("options go after the command; see 'archreg --help'");
  Strings names;
  for (const Command& command : commands) names.emplace_back(command.name);
  const Strings near = near_names(name, names, 1);
  throw UsageError(fmt::format(
      "unknown command '{}'; {}", name,
      near.empty() ? "see 'archreg --help'" : fmt::format("did you mean '{}'?", near[0])));
}

void add_settings(CLI::App& app, const Command& command, Layer& flags) {
  for (const Option& option : options()) {
    const bool finds_daemon = command.name == "serve" || command.name == "health";
    if (option.scope == Scope::daemon && !finds_daemon && command.name != "config") continue;
    const std::string flag(option.flag);
    const auto record = [&flags, &option, flag](const std::string& text) {
      RawSetting& setting = flags[std::string(option.key)];
      setting.origin = flag;
      if (option.shape != Shape::list) setting.values.clear();
      setting.values.push_back({.text = text, .origin = flag});
    };
    if (option.shape == Shape::flag) {
      app.add_flag_callback(flag, [record] { record("true"); }, std::string(option.help));
    } else {
      app.add_option(flag)
          ->description(std::string(option.help))
          ->each(record)
          ->take_all()
          ->type_name(std::string(option.value_name));
    }
  }
}

[[noreturn]] void refuse_extra(const std::string& argument, const Command& command,
                               const CLI::App& app) {
  Strings flags;
  for (const CLI::Option* option : app.get_options()) flags.push_back(option->get_name());
  const bool is_flag = argument.starts_with('-');
  const Strings near = is_flag ? near_names(argument, flags, 1) : Strings{};
  throw UsageError(fmt::format("{} '{}'; {}", is_flag ? "unknown option" : "unexpected argument",
                               argument,
                               near.empty() ? fmt::format("see 'archreg {} --help'", command.name)
                                            : fmt::format("did you mean '{}'?", near[0])));
}

}  // namespace

CommandLine parse_command_line(const Strings& arguments) {
  if (arguments.empty()) throw UsageError("a command is needed; see 'archreg --help'");
  const bool wants_cache_help = arguments == Strings{"cache", "--help"};
  if (has({"--help", "-h", "help"}, arguments[0]) || wants_cache_help) return {.text = overview()};
  if (has({"--version", "version"}, arguments[0])) return {.text = "archreg " ARCHREG_VERSION "\n"};

  Strings rest = arguments;
  const Command& command = take_command(rest);
  CommandLine line{.command = std::string(command.name)};
  // What follows "--" is taken here, since CLI11 reads brackets and commas in values as a list.
  const auto separator = std::ranges::find(rest, "--");
  if (separator != rest.end()) line.operands.assign(separator + 1, rest.end());
  rest.erase(separator, rest.end());

  CLI::App app(std::string(command.help),
               std::string(trim(fmt::format("archreg {} {}", command.name, command.operand))));
  app.allow_extras();
  if (command.name == "query" || command.name == "check") {
    app.add_option("--require", "A capability that must be true")
        ->each([&](const std::string& name) { add_once(line.required_capabilities, name); })
        ->take_all()
        ->type_name("CAPABILITY");
  }
  if (command.name == "run") {
    app.add_option("--report", line.report_file, "Write the diagnosis as JSON")->type_name("FILE");
  }
  app.add_option("--config", line.config_file, "The YAML settings file")->type_name("FILE");
  std::string options_json;
  app.add_option("--options", options_json, "Settings as one JSON object")->type_name("JSON");
  add_settings(app, command, line.flags);

  try {
    std::ranges::reverse(rest);
    app.parse(rest);
  } catch (const CLI::CallForHelp&) {
    return {.text = app.help()};
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see 'archreg {} --help'", error.what(), command.name));
  }
  line.flags.merge(parse_yaml_settings(options_json, "options", ""));

  const Strings extras = app.remaining();
  for (const std::string& extra : extras) {
    if (command.name == "run" && !extras[0].starts_with('-')) {
      throw UsageError("put -- before the command: archreg run -- COMMAND...");
    }
    if (extra.starts_with('-') && extra != "-") refuse_extra(extra, command, app);
  }
  line.operands.insert(line.operands.begin(), extras.begin(), extras.end());
  const std::size_t wanted = split(command.operand, " ").size();
  if (line.operands.empty() && wanted > 0) {
    throw UsageError(fmt::format("usage: archreg {} {}", command.name, command.operand));
  }
  if (line.operands.size() > wanted && !command.operand.ends_with("...")) {
    refuse_extra(line.operands[wanted], command, app);
  }
  return line;
}

}  // namespace archreg
