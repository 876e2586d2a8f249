#include <fmt/format.h>

#include <utility>

#include "deployment/mounts.hpp"
#include "deployment/shell/interpreter.hpp"
#include "support/files.hpp"

namespace archreg::shell {
namespace {

// These choose the programs that a script finds, and give a launch nothing else. The caller's own
// start-up files are no part of the deployment.
bool prepares_tools(const std::string& path, bool is_here) {
  static const Strings names = split(
      "conda.sh mamba.sh .bashrc bashrc .zshrc .profile .bash_profile setvars.sh set_env.sh "
      "os-release",
      " ");
  const std::string name = file_name(path);
  if (name.starts_with("activate") || has(names, name) || path.starts_with("/etc/profile"))
    return true;
  if (path.find_first_of("/$<") != 0) return false;  // It is the project's own.
  const std::string lower = lower_case(path.starts_with("<(") ? path : parent_folder(path) + "/");
  return !is_here && (path.ends_with("/bin/env") || path.ends_with(".cargo/env") ||
                      contains_any(lower, {"conda", "mamba", "/profile.d/", "/modules/init/",
                                           "lmod", "pyenv", "spack", "completion"}));
}

}  // namespace

Site Interpreter::site_at(const State& state) const {
  Site site = site_;
  for (const auto& [name, variable] : state.all()) {
    if (name.starts_with(facts::written_file)) {
      site.written_files[name.substr(facts::written_file.size())] = state.text(name);
    } else if (variable.is_exported && !variable.values.empty() && !name.starts_with(' ')) {
      site.variables[name] = state.text(name);
    }
  }
  if (!site.folder.empty() || state.text("PWD") != ".") site.folder = state.text("PWD");
  if (const Variable* installed = state.find(facts::installed))
    std::ranges::copy(installed->values, std::back_inserter(site.installed));
  site.add_doubt(state.text(facts::doubt));
  site.detours = state.detours;
  site.origins.clear();
  return site;
}

Outcome Interpreter::run_simple(const Command& command, State state) {
  const std::string_view first = command.words.empty() ? "" : command.words[0].literal();
  const bool is_test = first == "[" || first == "test";
  Expander expander(context_, state, command.line,
                    is_test ? Expander::Use::test : Expander::Use::command);
  Call call{command, expander.fields(command.words)};
  call.is_assumed = !expander.assumed().empty();
  take_input(call, state);
  if (is_test) {
    const Strings operands(call.words.begin() + 1,
                           call.words.end() - (call.words.back() == "]" ? 1 : 0));
    return test(operands, TestForm::plain, expander.assumed(), state, command);
  }
  if (call.words.size() == 1 && has({"true", "false"}, call.words[0]))
    return decided(call.words[0] == "true", state, expander.assumed(), command);
  if (is_declaration(first)) return declare(call, std::move(state));
  may_have_failed_ = false;
  std::map<std::string, std::optional<Variable>> hidden;
  for (const Assignment& each : command.assignments) {
    const Variable* old = state.find(each.name);
    if (!call.words.empty()) hidden.emplace(each.name, old ? std::optional(*old) : std::nullopt);
    assign(each, state, command.line);
    if (!call.words.empty()) state.change(each.name).is_exported = true;
  }
  if (call.words.empty()) {
    // Its status is that of the last $(...) in it.
    const bool has_output = std::ranges::any_of(command.assignments, [&](const Assignment& each) {
      return !is_known(state.text(each.name));
    });
    return {state, has_output || may_have_failed_ ? Path(state) : std::nullopt};
  }
  Outcome outcome = dispatch(call, std::move(state));
  for (Path* path : {&outcome.success, &outcome.failure}) {
    for (const auto& [name, earlier] : hidden) {
      if (*path) (*path)->restore(name, earlier);
    }
  }
  return outcome;
}

Outcome Interpreter::dispatch(Call& call, State state) {
  const bool skips_functions = call.words.size() > 1 &&
                               has({"builtin", "command"}, call.words[0]) &&
                               !call.words[1].starts_with('-');
  if (skips_functions) call.words.erase(call.words.begin());
  const std::string& name = call.words[0];
  const Strings rest(call.words.begin() + 1, call.words.end());
  if (skips_functions && is_declaration(name)) return declare(call, std::move(state));
  if (!skips_functions && functions_.contains(name))
    return call_function(name, {.values = rest, .is_assumed = call.is_assumed}, state,
                         call.command);
  if (has({"exit", "return", "break", "continue"}, name)) return jump(call, std::move(state));
  if (has({"set", "shift"}, name)) return change_arguments(call, std::move(state));
  if (has({"read", "readarray", "mapfile"}, name) || (name == "printf" && has(rest, "-v")))
    return read_into_variables(call, std::move(state));
  if (name == "source" || name == ".") return source(call, std::move(state));
  if (name == "eval") return run_text(join(rest, " "), {place_of(call.command), false}, state);
  if (name == "getopts") {
    const Variable& arguments = *state.find(facts::arguments);
    const bool has_any = !arguments.values.empty();
    const Strings assumed = arguments.is_assumed ? Strings{facts::arguments} : Strings{};
    if (rest.size() > 1) forget(rest[1], state, call.command);
    return decided(has_any ? std::nullopt : Truth(false), state, assumed, call.command);
  }
  if (name == "cd" || name == "pushd" || name == "popd") {
    const Strings places = operands_of(call.words);
    const std::string next = places.empty()
                                 ? state.text(name == "cd" && rest.empty() ? "HOME" : "OLDPWD")
                                 : path_from(state.text("PWD"), places[0]);
    state.set("OLDPWD", state.text("PWD"));
    state.set("PWD", next);
  } else if (name == "unset") {
    for (const std::string& each : operands_of(call.words)) unset(each, state, call.command.line);
  } else if (name == "trap" && !rest.empty()) {
    if (const ContainerGuide* guide = engine_mentioned_in(survey_, rest[0])) {
      survey_.add_unread(survey_.unknowns.add({"...", "archreg does not follow what a trap starts",
                                               place_of(call.command)}),
                         site_at(state), guide);
    }
  } else if (name == "let") {
    for (const std::string& each : rest)
      Expander(context_, state, call.command.line).arithmetic(each);
  } else if (name == "exec" && !rest.empty()) {
    start_program(call, std::move(state));
    return {};
  } else if (!has({":", "trap", "exec", "shopt"}, name)) {
    return start_program(call, std::move(state));
  }
  return {std::move(state)};
}

Outcome Interpreter::jump(const Call& call, State state) {
  const std::string& name = call.words[0];
  const auto number =
      call.words.size() > 1 ? parse_number<std::size_t>(call.words[1]) : std::nullopt;
  if (name == "exit" || name == "return") {
    if (name == "return" && !frames_.empty()) {
      Outcome own{number.value_or(0) == 0 ? Path(state) : std::nullopt,
                  number != 0U ? Path(state) : std::nullopt};
      frames_.back().returned =
          merge(std::move(frames_.back().returned), std::move(own), call.command);
    }
    return {};
  }
  if (loops_.empty()) return {std::move(state)};
  Loop& loop =
      loops_[loops_.size() - std::clamp<std::size_t>(number.value_or(1), 1, loops_.size())];
  Path& target = name == "break" ? loop.left : loop.resumed;
  target = merge(std::move(target), std::move(state), call.command);
  return {};
}

Outcome Interpreter::change_arguments(const Call& call, State state) {
  const Strings& words = call.words;
  if (words[0] == "shift") {
    Variable& arguments = state.change(facts::arguments);
    const std::size_t count =
        words.size() > 1 ? parse_number<std::size_t>(words[1]).value_or(1) : 1;
    if (count > arguments.values.size() && arguments.keys.empty() && !arguments.is_assumed)
      return {std::nullopt, std::move(state)};
    if (arguments.keys.empty()) {
      arguments.values.erase(
          arguments.values.begin(),
          arguments.values.begin() + static_cast<long>(std::min(count, arguments.values.size())));
    }
    return {std::move(state)};
  }
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "--" || word->find_first_of("-+") != 0) {
      state.change(facts::arguments) = {.values = {word + (*word == "--" ? 1 : 0), words.end()},
                                        .is_assumed = call.is_assumed};
      break;
    }
    const bool is_on = word->starts_with('-');
    const bool has_name = word->ends_with('o') && word + 1 != words.end();
    if (contains(*word, "a") || (has_name && word[1] == "allexport"))
      state.restore(facts::exports_all, is_on ? std::optional(Variable{}) : std::nullopt);
    if (has_name) ++word;
  }
  return {std::move(state)};
}

Outcome Interpreter::source(const Call& call, State state) {
  const std::string path = call.words.size() > 1 ? call.words[1] : "";
  const std::string shown = survey_.unknowns.shown(path);
  const auto file = survey_.side_file(path, site_at(state));
  if (prepares_tools(shown, file.has_value())) return {std::move(state)};
  if (!file) {
    state.set(facts::doubt, survey_.absent_settings("the script takes its settings", path,
                                                    place_of(call.command)));
    return {std::move(state)};
  }
  for (const std::string& line : split(file->text, "\n")) {
    if (line.starts_with(unknown_start)) state.set(facts::doubt, line);
  }
  const TextOrigin origin =
      file->name ? TextOrigin{{*file->name}} : TextOrigin{place_of(call.command), false};
  std::optional<Variable> arguments;
  if (call.words.size() > 2) arguments = {.values = {call.words.begin() + 2, call.words.end()}};
  const auto body = [&](State inner) {
    frames_.back().hidden["BASH_SOURCE"] = Variable{{inner.text("BASH_SOURCE")}};
    inner.set("BASH_SOURCE", file->name && !site_.image ? absolute_path(*file->name) : path);
    return run_text(file->text, origin, std::move(inner));
  };
  if (has(running_, path)) return {std::move(state)};
  running_.push_back(path);
  Outcome outcome = run_in_frame(body, std::move(state), arguments, call.command);
  running_.pop_back();
  return outcome;
}

// A file of settings is taken to be where the script runs if, and only if, it is here.
Outcome Interpreter::test(const Strings& words, TestForm form, Strings assumed, State state,
                          const Command& command) {
  const auto unary = [&](const std::string& option, const std::string& operand) -> Truth {
    if (option == "-n") {
      const std::string filled = survey_.unknowns.with_stand_ins(operand);
      if (!is_known(filled) && survey_.unknowns.first_in(filled)->is_secret) return true;
      return !filled.empty() && filled[0] != unknown_start ? Truth(true) : std::nullopt;
    }
    const std::string name = file_name(operand);
    const bool holds_settings =
        contains(name, "env") || name.ends_with(".sh") || name.ends_with(".conf");
    if (!has({"-f", "-e", "-r", "-s"}, option) || !holds_settings || site_.image ||
        !is_known(operand))
      return std::nullopt;
    assumed.emplace_back();
    return survey_.side_file(operand, site_at(state)) || survey_.withheld.contains(operand);
  };
  // An expression may backtrack for long before Boost gives up on it.
  if (const auto match = std::ranges::find(words, "=~");
      match != words.end() && match != words.begin())
    survey_.spend(200 + std::min<std::size_t>(match[-1].size(), 256) * 8, place_of(command));
  const Truth truth = evaluate_test(words, form, unary);
  return decided(truth, std::move(state), assumed, command);
}

}  // namespace archreg::shell
