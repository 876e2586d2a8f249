#include "cli/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "config/yaml_source.hpp"
#include "support/byte_size.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

// As people speak of contexts, 32k is 32,768.
std::uint64_t parse_count(const std::string& text, const char* flag, std::uint64_t most) {
  std::string digits = join(split(lower_case(trim(text)), ",_"), "");
  const std::uint64_t unit = digits.ends_with('k') ? 1 << 10 : digits.ends_with('m') ? 1 << 20 : 1;
  if (unit > 1) digits.pop_back();
  const std::uint64_t count = parse_number<std::uint32_t>(digits).value_or(0) * unit;
  if (count > 0 && count <= most) return count;
  throw UsageError(fmt::format("{}: expected a whole number from 1 to {}, not '{}'", flag, most,
                               text.substr(0, 64)));
}

// This differs from CLI11's own layout in showing each command with its operands, after its
// options.
class HelpLayout : public CLI::Formatter {
 public:
  explicit HelpLayout(std::string operands) : operands_(std::move(operands)) { column_width(32); }

  std::string make_usage(const CLI::App*, std::string name) const override {
    return fmt::format("\nUsage: {}\n", trim(fmt::format("{} {}", name, operands_)));
  }
  std::string make_positionals(const CLI::App*) const override { return ""; }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_expected_min() == 0 ? "" : " " + option->get_type_name();
  }

  std::string make_subcommands(const CLI::App* app, CLI::AppFormatMode) const override {
    std::string text;
    for (const Command& command : command_table()) {
      if (app->get_parent() != nullptr && app->get_name() != command.group) continue;
      constexpr std::size_t width = 21;
      std::string usage = command.full_name() + " " + command.operands;
      if (usage.size() >= width) usage += "\n" + std::string(width + 2, ' ');
      text += fmt::format("  {:<{}}{}\n", usage, width, command.help);
    }
    return text.empty() ? text : "\nCommands:\n" + text;
  }

 private:
  std::string operands_;
};

class CommandLineParser {
 public:
  CommandLineParser() {
    describe_group(app_);
    app_.set_version_flag("--version", version_text);
    app_.footer(
        "\nExit status: 0 starts or supported, 1 unsupported, 2 wrong usage or settings,\n"
        "3 failed, serves wrongly or not judged, 4 archreg's own trouble.\n"
        "Run 'archreg help COMMAND' for a command's options.");
    describe_group(*app_.add_subcommand("cache", "Manage the cache of answers"));
    describe_group(*app_.add_subcommand("engines", "Install engines by their version"));
    for (const Command& command : command_table()) {
      CLI::App& parent = command.group.empty() ? app_ : *app_.get_subcommand(command.group);
      CLI::App* own = parent.add_subcommand(command.name, command.help)->footer("");
      // Only the chosen command gets its options: declaring them all would slow a warm query.
      own->preparse_callback([this, own, &command](std::size_t) { declare(command, *own); });
    }
  }

  CommandLine parse(Strings arguments) {
    if (!arguments.empty() && arguments[0] == "version") arguments[0] = "--version";
    if (!arguments.empty() && arguments[0] == "help") {
      arguments.erase(arguments.begin());
      arguments.emplace_back("--help");
    }
    // CLI11 cannot tell what came before "--" from what came after it, so the rest is kept from it.
    const auto separator = std::ranges::find(arguments, "--");
    const Strings rest(separator + (separator != arguments.end() ? 1 : 0), arguments.end());
    try {
      app_.parse(Strings(std::make_reverse_iterator(separator), arguments.rend()));
    } catch (const CLI::CallForHelp&) {
      refuse_unknown_command();
      return {.text = app_.help()};
    } catch (const CLI::CallForVersion&) {
      return {.text = std::string(version_text) + "\n"};
    } catch (const CLI::ParseError& error) {
      throw UsageError(fmt::format("{}; {}", error.what(), see_help()));
    }
    refuse_unknown_command();
    if (line_.command == nullptr) {
      for (const CLI::App* group : app_.get_subcommands()) refuse_use_of(*group);
      throw UsageError("a command is needed; " + see_help());
    }
    line_.flags.merge(parse_yaml_settings(options_json_, "options", ""));
    take_operands(rest);
    return std::move(line_);
  }

 private:
  static constexpr const char* version_text = "archreg " ARCHREG_VERSION;

  [[noreturn]] static void refuse_use_of(const CLI::App& group) {
    Strings names;
    for (const Command& command : command_table()) {
      if (command.group == group.get_name()) names.push_back(command.name);
    }
    throw UsageError(
        fmt::format("'archreg {}' takes one of {}", group.get_name(), join(names, ", ")));
  }

  static void describe_group(CLI::App& group) {
    group.formatter(std::make_shared<HelpLayout>("COMMAND [OPTIONS]"));
    group.require_subcommand(0, 1)->allow_extras();
  }

  std::string see_help() const {
    return line_.command != nullptr ? "see 'archreg help " + line_.command->full_name() + "'"
                                    : "see 'archreg --help'";
  }

  void declare(const Command& command, CLI::App& own) {
    line_.command = &command;
    chosen_ = &own;
    own.formatter(std::make_shared<HelpLayout>("[OPTIONS] " + command.operands));
    declare_check_options(command, own);
    if (command.takes_models()) {
      declare_models(command, own);
    } else if (command.takes_many() && !command.operands.starts_with("--")) {
      own.add_option("OPERAND", line_.operands);
    } else if (!command.operands.starts_with("--")) {
      for (const std::string& name : split(command.operands, " []")) {
        own.add_option(name)->each(
            [this](const std::string& word) { line_.operands.push_back(word); });
      }
    }
    if (command.takes("--require")) {
      own.add_option("--require", "A capability that must be true")
          ->each([this](const std::string& name) { add_once(line_.required_capabilities, name); })
          ->take_all()
          ->type_name("CAPABILITY");
    }
    if (command.takes("--report")) {
      own.add_option("--report", line_.report_file, "Write the diagnosis as JSON")
          ->type_name("FILE");
      own.add_option("--termination-log", line_.termination_log,
                     "Write cause and fix as text, for Kubernetes to show")
          ->type_name("FILE");
      own.add_option("--notice-after", line_.notice_seconds,
                     "Say what a launch waits for after so long (30); 0 for never")
          ->type_name("SECONDS")
          ->check(CLI::Range(0.0, 86400.0).description(""));
    }
    for (const Option& option : options()) {
      const bool is_shown = command.takes(std::string(option.flag));
      if (option.scope == Scope::daemon && !command.takes("--socket")) continue;
      declare_setting(option, own)->group(is_shown ? "Settings" : "");
    }
    own.add_option("--config", line_.config_file, "The YAML settings file")
        ->type_name("FILE")
        ->group("Settings");
    own.add_option("--options", options_json_, "Settings as one JSON object")
        ->type_name("JSON")
        ->group("Settings");
  }

  void declare_models(const Command& command, CLI::App& own) {
    std::string footer = fmt::format(
        "\nMODEL is a folder, a file, hf://ORG/NAME[@REVISION][:QUANT] or its page's address,\n"
        "ollama://NAME[:TAG], a name in the hub cache or a saved skeleton; - is stdin.\n"
        "  archreg {} MODEL -- ARGUMENT...     adds the engine's own arguments",
        command.name);
    if (command.takes("--depth"))
      footer +=
          "\n  archreg check -- COMMAND ARGUMENT...   takes engine, model and arguments from a "
          "launch\n  archreg check -f FILE                  judges each launch in manifests, a "
          "compose file or a script";
    own.footer(footer);
    own.add_option("MODEL", line_.operands);
  }

  void declare_check_options(const Command& command, CLI::App& own) {
    CheckOptions& check = line_.check;
    const auto add_value = [&](const char* flag, const char* name, const char* help,
                               const std::function<void(const std::string&)>& take) {
      if (command.takes(flag))
        own.add_option(flag)->description(help)->each(take)->take_all()->type_name(name);
    };
    const auto add_flag = [&](const char* flag, const char* help,
                              const std::function<void()>& take) {
      if (command.takes(flag)) own.add_flag_callback(flag, take, help)->disable_flag_override();
    };
    if (command.takes("--file")) {
      own.add_option("-f,--file")
          ->description("Kubernetes manifests, a compose file or a script; - is stdin")
          ->each([&](const std::string& file) { check.deployment_files.push_back(file); })
          ->take_all()
          ->type_name("FILE");
    }
    add_value("--mount", "PATH=HERE", "Where a container's path is here, or its hf:// address",
              [&](const std::string& mount) { check.mounts.push_back(mount); });
    add_value("--models-from", "FILE", "A list of models, one to a line; - is stdin",
              [&](const std::string& file) { check.list_files.push_back(file); });
    add_value(
        "--depth", "DEPTH",
        "load (the default), values to also read every tensor, or architecture to judge only the "
        "name",
        [&](const std::string& depth) {
          if (!has({"load", "values", "architecture"}, depth)) {
            throw UsageError("--depth: expected load, values or architecture, not '" + depth + "'");
          }
          check.rehearses = depth != "architecture";
          check.reads_values = depth == "values";
        });
    add_value(
        "--memory-budget", "SIZE", "The memory of each device, such as 80GiB",
        [&](const std::string& size) {
          check.terms.memory_budget = parse_byte_size(size);
          if (check.terms.memory_budget) return;
          throw UsageError("--memory-budget: expected a size with its unit, such as 80GiB, not '" +
                           size + "'");
        });
    add_value("--shm-size", "SIZE", "The size of the launch's /dev/shm, if not this one's",
              [&](const std::string& size) {
                check.terms.shared_memory = parse_byte_size(size);
                if (check.terms.shared_memory) return;
                throw UsageError("--shm-size: expected a size with its unit, such as 1GiB, not '" +
                                 size + "'");
              });
    add_value("--device", "GPU", "Judge as if on this GPU: H100, T4, ..., or cuda:9.0:80GiB",
              [&](const std::string& name) {
                const Gpu& gpu = check.terms.gpu.emplace(parse_gpu(name));
                if (std::ranges::count(check.fit.gpus, gpu) == 0) check.fit.gpus.push_back(gpu);
              });
    add_value("--context", "TOKENS",
              "The length of each request, such as 32768 or 32k (the model's own)",
              [&](const std::string& text) {
                check.fit.context = parse_count(text, "--context", 1 << 30);
              });
    add_value("--concurrency", "N", "How many such requests must fit at once (1)",
              [&](const std::string& text) {
                check.fit.concurrency = parse_count(text, "--concurrency", 8192);
              });
    add_value("--devices", "N", "How many GPUs there are", [&](const std::string& count) {
      check.terms.devices = parse_device_count(count, "--devices");
    });
    add_value("--save-skeleton", "FILE", "Save the model without its weights, for 'check FILE'",
              [&](const std::string& file) { check.skeleton_file = file; });
    add_value("--junit", "FILE", "Write the verdicts as JUnit XML, for CI systems",
              [&](const std::string& file) { check.junit_file = file; });
    add_value("--sarif", "FILE", "Write what is wrong in the files of -f as SARIF",
              [&](const std::string& file) { check.sarif_file = file; });
    if (command.takes("--strict")) {
      own.add_flag("--strict", check.is_strict, "Exit 3 on any warning, also of what is allowed");
    }
    if (command.takes("--verbose"))
      own.add_flag("--verbose", check.is_verbose, "Show every capability, and the evidence");
    add_flag("--trust-remote-code", "Run the model's own code",
             [&] { check.terms.code = ModelCode::trusted; });
  }

  // More names may follow -f, as a shell makes them of -f *.yaml.
  void check_file_options(const Strings& rest) {
    CheckOptions& check = line_.check;
    std::ranges::move(std::exchange(line_.operands, {}),
                      std::back_inserter(check.deployment_files));
    if (!rest.empty() || !check.list_files.empty() || !check.skeleton_file.empty() ||
        !check.rehearses) {
      throw UsageError(
          "-f takes whole launches from its files; leave out --, --models-from, --save-skeleton "
          "and --depth architecture");
    }
  }

  // After "--" come the engine's arguments, a whole launch, or one model whose name needs it.
  void take_check_operands(const Strings& rest) {
    CheckOptions& check = line_.check;
    Strings& models = line_.operands;
    const bool starts_with_flag = !rest.empty() && rest[0].starts_with('-');
    const bool has_models = !models.empty() || !check.list_files.empty();
    if (line_.command->operands == "MODEL" && models.size() != 1)
      throw UsageError(
          fmt::format("usage: archreg {} MODEL [-- ARGUMENT...]", line_.command->name));
    if (!check.deployment_files.empty()) return check_file_options(rest);
    if (!check.sarif_file.empty()) throw UsageError("--sarif reports on files; name them with -f");
    if (!has_models && !line_.command->takes("--depth")) {
      if (rest.empty() && check.terms == RehearsalTerms{}) return;
      throw UsageError(
          "arguments, a device and a budget are for models; name some before --, or with "
          "--models-from");
    }
    if (!has_models && !rest.empty()) {
      check.launch = rest;
    } else if (!has_models) {
      throw UsageError(
          "usage: archreg check MODEL... [-- ARGUMENT...], archreg check -- COMMAND "
          "ARGUMENT..., or archreg check -f FILE");
    } else if (!rest.empty() && !starts_with_flag) {
      throw UsageError("the engine's arguments start with an option, not '" + rest[0] +
                       "'; give a whole launch with no MODEL before --");
    } else {
      check.terms.arguments = rest;
    }
    if ((models.size() > 1 || !check.list_files.empty()) && !check.skeleton_file.empty()) {
      throw UsageError("--save-skeleton takes one model");
    }
    if (!check.rehearses && check.terms.describe_launch()) {
      throw UsageError("--depth architecture judges no arguments, device or memory; leave it out");
    }
  }

  CLI::Option* declare_setting(const Option& option, CLI::App& own) {
    const std::string flag(option.flag);
    const std::string help(option.help);
    const auto record = [this, &option, flag](const std::string& text) {
      RawSetting& setting = line_.flags[std::string(option.key)];
      setting.origin = flag;
      if (option.shape != Shape::list) setting.values.clear();
      setting.values.push_back({.text = text, .origin = flag});
    };
    if (option.shape == Shape::flag)
      return own.add_flag_callback(flag, [record] { record("true"); }, help);
    return own.add_option(flag)->description(help)->each(record)->take_all()->type_name(
        std::string(option.value_name));
  }

  void refuse_unknown_command() const {
    for (const char* name : {"cache", "engines"}) {
      const CLI::App& group = *app_.get_subcommand(name);
      if (!group.remaining().empty()) refuse_use_of(group);
    }
    const Strings unknown = app_.remaining();
    if (unknown.empty()) return;
    if (unknown[0].starts_with('-'))
      throw UsageError("options go after the command; " + see_help());
    Strings names;
    for (const Command& command : command_table()) names.push_back(command.full_name());
    refuse_word("unknown command", unknown[0], names);
  }

  [[noreturn]] void refuse_word(const char* fault, const std::string& word,
                                const Strings& known) const {
    const Strings near = near_names(word, known, 1);
    throw UsageError(fmt::format("{} '{}'; {}", fault, word,
                                 near.empty() ? see_help() : "did you mean '" + near[0] + "'?"));
  }

  void take_operands(const Strings& rest) {
    const Command& command = *line_.command;
    const bool takes_command = command.operands.starts_with("--");
    const Strings extras = chosen_->remaining();
    if (takes_command && !extras.empty() && !extras[0].starts_with('-')) {
      throw UsageError("put -- before the command: archreg run -- COMMAND...");
    }
    for (const std::string& extra : extras) {
      if (extra.starts_with('-') && extra != "-")
        refuse_word("unknown option", extra, command.options);
    }
    Strings& operands = line_.operands;
    if (command.takes_models()) {
      operands.insert(operands.end(), extras.begin(), extras.end());
      return take_check_operands(rest);
    }
    for (const Strings* more : {&extras, &rest})
      operands.insert(operands.end(), more->begin(), more->end());
    const std::size_t most = split(command.operands, " ").size();
    if (operands.empty() && most > 0 && !command.operands.starts_with('[')) {
      throw UsageError(fmt::format("usage: archreg {} {}", command.full_name(), command.operands));
    }
    if (operands.size() > most && !command.takes_many())
      refuse_word("unexpected argument", operands[most], {});
  }

  CLI::App app_{"archreg: will this model start here, and if not, exactly why?", "archreg"};
  CLI::App* chosen_ = nullptr;
  CommandLine line_;
  std::string options_json_;
};

}  // namespace

CommandLine parse_command_line(const Strings& arguments) {
  return CommandLineParser().parse(arguments);
}

}  // namespace archreg
