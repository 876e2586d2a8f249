#include "deployment/commands.hpp"

#include <fmt/format.h>

#include "deployment/container_run.hpp"
#include "deployment/containers.hpp"
#include "deployment/shell/script.hpp"
#include "deployment/slurm.hpp"
#include "deployment/wrappers.hpp"
#include "diagnosis/engine_program.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// Whatever words these are given, they start no engine.
bool starts_nothing(const std::string& program) {
  static const Strings programs = split(
      "echo printf cat tee grep egrep sed awk pkill pgrep kill killall ps sleep wait tail head ls "
      "cp mv rm ln mkdir chmod chown touch test which type command curl wget git tar unzip date "
      "hostname nvidia-smi pip pip3 apt apt-get hf huggingface-cli aws gsutil ray archreg logger "
      "ulimit umask df du true false id cmake make module sort tr cut wc jq",
      " ");
  return has(programs, program);
}

bool is_shell(const std::string& program) {
  return has({"sh", "bash", "dash", "ash", "zsh", "ksh"}, program);
}

bool names_model_option(const ContainerGuide& guide, const std::string& word) {
  const LaunchSyntax& syntax = guide.engine->launch;
  return has(syntax.model_options, word) || has(syntax.hub_options, word) ||
         is_listed(guide.telltales, word);
}

bool mentions(const ContainerGuide& guide, const Strings& words) {
  const LaunchSyntax& syntax = guide.engine->launch;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string before = word != words.begin() ? word[-1] : "";
    if (before == "-m" && (has(syntax.modules, *word) || has(guide.other_servers, *word)))
      return true;
    if (has(syntax.commands, file_name(before) + " " + *word)) return true;
    if (!has(syntax.programs.empty() ? guide.engine->programs : syntax.programs,
             file_name(*word)) ||
        word + 1 == words.end())
      continue;
    if (has(syntax.subcommands, word[1]) ||
        (word[1].starts_with('-') &&
         std::any_of(word + 1, words.end(),
                     [&](const std::string& each) { return names_model_option(guide, each); })))
      return true;
  }
  return false;
}

Strings packages_listed_in(Survey& survey, const std::string& path, const Site& site) {
  const auto file = survey.side_file(path, site);
  if (!file || !is_known(file->text)) return {"-r " + path};
  Strings packages;
  for (const std::string& line : split(file->text, "\n")) {
    const std::string_view request =
        trim(std::string_view(line).substr(0, line.find_first_of("#;\\")));
    if (!request.empty()) packages.emplace_back(request);
  }
  return packages;
}

class CommandReader {
 public:
  CommandReader(Survey& survey, StartedCommand command, Site site)
      : survey_(survey),
        command_(std::move(command)),
        words_(command_.words),
        site_(std::move(site)) {}

  void read() {
    const Survey::Nesting nesting(survey_, command_.place);
    while (!words_.empty() && take_wrapper(words_, site_))
      survey_.spend(words_.size(), command_.place);
    if (words_.empty() || read_launch()) return;
    const std::string program = file_name(words_[0]);
    if (program == "find" && !has(words_, "-exec")) return;
    if (starts_nothing(program) || read_container_tool(survey_, command_, site_) ||
        read_slurm_command(survey_, command_, site_))
      return;
    if (is_shell(program))
      return read_shell(program != "sh" && program != "dash" && program != "ash");
    if (const auto line = line_for_shell(words_)) {
      if (command_.input && has({"", "bash", "bash -s", "sh", "sh -s"}, *line))
        return read_text(command_.input->text, command_.input->origin, Strings{}, true);
      if (!line->empty()) return read_text(*line, {command_.place, false}, Strings{}, true);
    }
    if (contains(words_[0], "/") && read_file_as_script(words_, /*needs_shebang=*/true, true))
      return;
    lose_track();
  }

 private:
  bool read_launch() {
    Strings words = words_;
    // A variable may name the interpreter. With such a module, it can be nothing but Python.
    if (!is_known(file_name(words[0])) && words.size() > 2 && has(words, "-m")) words[0] = "python";
    for (const ContainerGuide& guide : survey_.guides) {
      const EngineProgram found = engine_program(words, {guide.engine});
      if (!found.engine) continue;
      const LaunchSyntax& syntax = guide.engine->launch;
      auto rest = found.arguments;
      if (!rest.empty() && has(syntax.subcommands, rest[0])) {
        rest = rest.subspan(1);
      } else if (!found.is_module && !found.is_command &&
                 (syntax.programs.empty() ? !syntax.subcommands.empty()
                                          : !has(syntax.programs, file_name(words[0])))) {
        return read_other_tool(guide, rest.empty() ? "" : rest[0]);
      }
      const Strings arguments(rest.begin(), rest.end());
      if (!rest.empty() && has({"--help", "-h", "--version", "--list-devices"}, rest[0]))
        return true;
      survey_.add({command_.place,
                   std::move(site_),
                   &guide,
                   {words.begin(), words.end() - std::ssize(rest)},
                   arguments});
      return true;
    }
    return false;
  }

  bool read_other_tool(const ContainerGuide& guide, const std::string& tool) {
    if (!is_known(tool)) return false;
    if (guide.other_commands.empty() || guide.engine->launch.subcommands.empty() ||
        has(guide.other_commands, tool) || has({"--help", "-h", "--version", "-v"}, tool))
      return true;
    const std::string program = file_name(words_[0]);
    survey_.add_unread(
        survey_.unknowns.add(
            {"...",
             tool.empty()
                 ? fmt::format("{} gets no arguments", program)
                 : fmt::format("'{}' is no command of {} that archreg knows", tool, program),
             command_.place,
             fmt::format("A server starts with '{} {}'.{}", program,
                         guide.engine->launch.subcommands.at(0),
                         tool.empty() ? " After sh -c, the whole command must be one word." : "")}),
        std::move(site_), &guide);
    return true;
  }

  void read_text(const std::string& text, const TextOrigin& origin,
                 const std::optional<Strings>& arguments, bool is_bash,
                 const std::string& path = "sh") {
    shell::read_script(survey_, {text, origin, path, arguments, is_bash}, site_);
  }

  void read_shell(bool is_bash) {
    bool has_line = false;
    auto word = words_.begin() + 1;
    for (; word != words_.end() && word->size() > 1 && word->find_first_of("-+") == 0; ++word) {
      if (word->starts_with("--") && *word != "--") continue;
      has_line = has_line || contains(*word, "c");
      if (word->ends_with('o') && word + 1 != words_.end()) ++word;
    }
    const Strings rest(word, words_.end());
    if (has_line && !rest.empty()) {
      const auto origin = site_.origins.find(rest[0]);
      return read_text(
          rest[0],
          origin != site_.origins.end() ? origin->second : TextOrigin{command_.place, false},
          Strings(rest.begin() + std::min<long>(2, std::ssize(rest)), rest.end()), is_bash,
          rest.size() > 1 ? rest[1] : words_[0]);
    }
    if (command_.input && (rest.empty() || has(words_, "-s")))
      return read_text(command_.input->text, command_.input->origin, rest, is_bash);
    if (rest.empty() || read_file_as_script(rest, /*needs_shebang=*/false, is_bash)) return;
    words_ = rest;
    lose_track();
  }

  bool read_file_as_script(const Strings& words, bool needs_shebang, bool is_bash) {
    const auto file = survey_.side_file(words[0], site_);
    if (!file) return false;
    const std::string first_line = file->text.substr(0, file->text.find('\n'));
    if (needs_shebang &&
        (first_line.starts_with("#!") ? !contains(first_line, "sh") : !words[0].ends_with(".sh")))
      return false;
    // A script that starts itself again, as under sudo or sbatch, starts nothing new.
    if (file->name && same_file(*file->name, command_.place.file)) return true;
    const auto origin = site_.origins.find(file->text);
    read_text(file->text,
              file->name                      ? TextOrigin{{*file->name}}
              : origin != site_.origins.end() ? origin->second
                                              : TextOrigin{command_.place, false},
              Strings(words.begin() + 1, words.end()),
              needs_shebang ? !first_line.ends_with("/sh") : is_bash,
              file->name && !site_.image ? absolute_path(*file->name) : words[0]);
    return true;
  }

  // What the program does is not known. It is reported if it looks like a launch.
  void lose_track() {
    const std::string program = survey_.unknowns.shown(words_[0]);
    const std::string whole = survey_.unknowns.shown(join(words_, " "));
    const ContainerGuide* guide =
        engine_mentioned_in(survey_, replace_all(whole, "\n", " ") + "\n" +
                                         (command_.input ? command_.input->text : ""));
    const auto module = python_module(words_);
    bool is_hinted = false;
    for (const ContainerGuide& each : survey_.guides) {
      if (has(each.helpers, file_name(program))) return;
      is_hinted = is_hinted || each.is_hinted_by(whole);
      const bool has_telltale = engine_of_arguments(survey_, words_) == &each;
      const bool may_be_server = !is_known(file_name(words_[0])) || program.ends_with(".sh") ||
                                 contains(file_name(program), "serve");
      if (guide == nullptr && may_be_server && !contains_any(whole, {"bench", "client"}) &&
          (has_telltale || (each.is_hinted_by(file_name(program)) &&
                            contains_any(program, {"start", "serve", "launch", "run"}))))
        guide = &each;
    }
    // A line of Python mostly fetches the model.
    if (file_name(program).starts_with("python") && has(words_, "-c") && !is_hinted) return;
    survey_.lost_track =
        !is_known(file_name(words_[0]))
            ? file_name(words_[0])
            : survey_.unknowns.add(
                  {program,
                   fmt::format("archreg cannot follow what {} starts",
                               module.empty() ? program : "the module " + module[0]),
                   command_.place,
                   program.ends_with(".sh")
                       ? fmt::format("Say where that script is with --mount {}=FILE.",
                                     shell_word(program))
                       : "Check the engine's own command: archreg check -- COMMAND..."});
    if (guide == nullptr) return note_other_files(program);
    site_.doubt = survey_.lost_track;
    survey_.add({command_.place, std::move(site_), guide});
  }

  // In a container, the container's own reader reports what is lost.
  void note_other_files(const std::string& program) {
    const bool deploys =
        (contains(join(words_, " "), "compose") && has(words_, "up")) ||
        (program == "kubectl" && (has(words_, "apply") || has(words_, "create"))) ||
        (program == "helm" && (has(words_, "install") || has(words_, "upgrade")));
    if (site_.image || (!deploys && !program.ends_with(".sh"))) return;
    survey_.leave_out(command_.place,
                      fmt::format("what {} starts is left out; give its files with another -f",
                                  file_name(program)));
  }

  Survey& survey_;
  StartedCommand command_;
  Strings& words_;
  Site site_;
};

}  // namespace

void read_command(Survey& survey, StartedCommand command, Site site) {
  CommandReader(survey, std::move(command), std::move(site)).read();
}

const ContainerGuide* engine_mentioned_in(const Survey& survey, const std::string& text) {
  for (const std::string& line : split(replace_all(text, "\\\n", " "), "\n")) {
    Strings words = split(line, " \t\"'=;()`,[]{}");
    words.erase(std::ranges::find_if(words, [](const auto& word) { return word.starts_with('#'); }),
                words.end());
    if (words.empty() || std::ranges::any_of(words, [](const std::string& word) {
          return has({"echo", "printf", "pkill", "pgrep", "grep", "--help"}, word);
        }))
      continue;
    for (const ContainerGuide& guide : survey.guides) {
      const bool names_image = (has(words, "image:") || has(words, "image") || has(words, "run")) &&
                               std::ranges::any_of(words, [&](const std::string& word) {
                                 return guide.stock_image(ImageName::of(word)) != nullptr;
                               });
      if (names_image || mentions(guide, words)) return &guide;
    }
  }
  return nullptr;
}

Strings packages_installed_by(Survey& survey, const Strings& words, const Site& site) {
  const auto install = std::ranges::find(words, "install");
  if (install == words.begin() || install == words.end() ||
      !file_name(install[-1]).starts_with("pip"))
    return {};
  const bool upgrades =
      has(words, "-U") || has(words, "--upgrade") || has(words, "--force-reinstall");
  Strings packages;
  for (auto word = install + 1; word != words.end(); ++word) {
    if (word->starts_with('-') || contains(word[-1], "index")) continue;
    for (const std::string& each : has({"-r", "--requirement"}, word[-1])
                                       ? packages_listed_in(survey, *word, site)
                                       : Strings{*word})
      packages.push_back((upgrades ? "-U " : "") + each);
  }
  return packages;
}

}  // namespace archreg
