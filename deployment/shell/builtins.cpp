#include <fmt/format.h>

#include <utility>

#include "deployment/mounts.hpp"
#include "deployment/shell/braces.hpp"
#include "deployment/shell/interpreter.hpp"
#include "support/files.hpp"

namespace archreg::shell {
namespace {

Strings operands_of(const Strings& words) {
  Strings operands;
  std::copy_if(words.begin() + 1, words.end(), std::back_inserter(operands),
               [](const std::string& word) { return !word.starts_with('-'); });
  return operands;
}

bool has_flag(const Strings& words, char letter) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word.starts_with('-') && !word.starts_with("--") && contains(word, {&letter, 1});
  });
}

// These choose the programs that a script finds, and give a launch nothing else.
bool prepares_tools(const std::string& text) {
  return contains_any(
      lower_case(text),
      {"activate", "conda", "mamba", "bashrc", "profile", "zshrc", "setvars", "set_env.sh",
       "modules", "lmod", "pyenv", "/bin/env", ".cargo/env", "os-release", "spack", "completion"});
}

std::optional<std::string> sequence_of(const Strings& words) {
  std::vector<std::int64_t> numbers;
  for (std::size_t index = 1; index < words.size(); ++index) {
    const auto number = parse_number<std::int32_t>(words[index]);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  const std::int64_t step = numbers.size() == 3 ? numbers[1] : 1;
  if (numbers.empty() || numbers.size() > 3 || step < 1) return std::nullopt;
  Strings lines;
  for (auto each = numbers.size() > 1 ? numbers[0] : 1; each <= numbers.back(); each += step) {
    if (lines.size() == most_listed_words) return std::nullopt;
    lines.push_back(std::to_string(each));
  }
  return join(lines, "\n");
}

}  // namespace

Site Interpreter::site_at(const State& state) const {
  Site site = site_;
  for (const auto& [name, variable] : state.all()) {
    if (name.starts_with(facts::written_file)) {
      site.written_files[name.substr(facts::written_file.size())] = state.text(name);
    } else if (variable.is_exported && !variable.values.empty() && !name.starts_with(' ')) {
      site.variables[name] = variable.values[0];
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

void Interpreter::assign(const Assignment& assignment, State& state, int line) {
  Expander expander(context_, state, line);
  const Variable* old = state.find(assignment.name);
  Variable next = old != nullptr ? *old : Variable{};
  if (assignment.is_array && !assignment.appends) next.values = next.keys = {};
  for (const Assignment::Element& element : assignment.elements) {
    if (assignment.is_array && element.index.empty()) {
      std::ranges::move(expander.fields({element.value}), std::back_inserter(next.values));
      next.keys.resize(next.is_associative ? next.values.size() : 0);
      continue;
    }
    const std::string value = expander.text(element.value);
    const std::string key = element.index.empty() ? "0" : expander.text(element.index[0]);
    std::size_t at = std::ranges::find(next.keys, key) - next.keys.begin();
    if (!next.is_associative) {
      at = std::min<std::size_t>(expander.arithmetic(key).value_or(-1), next.values.size());
    } else if (at == next.keys.size()) {
      next.keys.push_back(key);
    }
    next.values.resize(std::max(next.values.size(), at + 1));
    next.values[at] = assignment.appends && !assignment.is_array ? next.values[at] + value : value;
  }
  survey_.check_size(join(next.values, "        "), context_.origin.at(line));
  next.is_assumed = !expander.assumed().empty() || (assignment.appends && next.is_assumed);
  next.is_exported = next.is_exported || state.find(facts::exports_all) != nullptr;
  state.change(assignment.name) = std::move(next);
}

void Interpreter::take_redirections(Call& call, State& state) {
  call.input = std::exchange(piped_, {});
  for (const Redirection& each : call.command.redirections) {
    std::string text = Expander(context_, state, each.line).text(*each.target);
    if (each.operation.starts_with("<<")) {
      call.input = {std::move(text), {context_.origin.at(each.line), context_.origin.keeps_lines}};
    } else if (each.operation == ">" || each.operation == ">>") {
      call.written_file = std::move(text);
      call.appends = each.operation == ">>";
    }
  }
}

Outcome Interpreter::run_simple(const Command& command, State state) {
  const std::string_view first = command.words.empty() ? "" : command.words[0].literal();
  const bool is_test = first == "[" || first == "test";
  Expander expander(context_, state, command.line,
                    is_test ? Expander::Use::test : Expander::Use::command);
  Call call{command, expander.fields(command.words)};
  call.is_assumed = !expander.assumed().empty();
  take_redirections(call, state);
  if (is_test) {
    const Strings operands(call.words.begin() + 1,
                           call.words.end() - (call.words.back() == "]" ? 1 : 0));
    return test(operands, TestForm::plain, expander.assumed(), state, command);
  }
  if (call.words.size() == 1 && has({"true", "false"}, call.words[0]))
    return decided(call.words[0] == "true", state, expander.assumed(), command);
  if (is_declaration(first)) return declare(call, std::move(state));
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
    return {state, has_output ? Path(state) : std::nullopt};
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
  const std::string& name = call.words[0];
  const Strings rest(call.words.begin() + 1, call.words.end());
  if (functions_.contains(name))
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
    for (const std::string& each : operands_of(call.words)) {
      if (is_variable_name(each)) state.change(each) = {};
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

Outcome Interpreter::declare(const Call& call, State state) {
  const std::string& name = call.words[0];
  const bool is_local =
      !frames_.empty() && name != "export" && name != "readonly" && !has_flag(call.words, 'g');
  const auto prepare = [&](const std::string& variable) {
    const Variable* old = state.find(variable);
    if (is_local) frames_.back().hidden.emplace(variable, old ? std::optional(*old) : std::nullopt);
    if (has_flag(call.words, 'A')) state.change(variable) = {.is_associative = true};
  };
  const auto finish = [&](const std::string& variable) {
    if (name != "export" && !has_flag(call.words, 'x')) return;
    if (state.find(variable) != nullptr)
      state.change(variable).is_exported = !has_flag(call.words, 'n');
  };
  for (const std::string& word : operands_of(call.words)) {
    const std::string variable = word.substr(0, word.find('='));
    if (!is_known(variable)) state.set(facts::doubt, variable);
    if (!is_variable_name(variable)) continue;
    prepare(variable);
    if (variable != word) {
      state.set(variable, word.substr(variable.size() + 1), call.is_assumed);
    } else if (is_local && !has_flag(call.words, 'A')) {
      state.change(variable) = {};
    } else if (state.find(variable) == nullptr && !site_.has_other_variables) {
      state.change(variable);
    }
    finish(variable);
  }
  for (const Assignment& each : call.command.assignments) {
    prepare(each.name);
    assign(each, state, call.command.line);
    finish(each.name);
  }
  return {std::move(state)};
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

Outcome Interpreter::read_into_variables(const Call& call, State state) {
  const Strings names = operands_of(call.words);
  if (call.words[0] == "read" && names.size() == 1 && has_flag(call.words, 'a') && call.input &&
      is_known(call.input->text)) {
    const std::string line = call.input->text.substr(0, call.input->text.find('\n'));
    state.change(names[0]) = {
        .values = split(line, state.find("IFS") != nullptr ? state.text("IFS") : " \t")};
    return {std::move(state)};
  }
  for (const std::string& name : names) {
    if (!is_variable_name(name)) continue;
    state.set(name, survey_.unknowns.add({"${" + name + "}",
                                          fmt::format("${} is read when the script runs", name),
                                          place_of(call.command)}));
  }
  return {state, std::move(state)};
}

Outcome Interpreter::source(const Call& call, State state) {
  const std::string path = call.words.size() > 1 ? call.words[1] : "";
  const std::string shown = survey_.unknowns.shown(path);
  const auto file = survey_.side_file(path, site_at(state));
  // The caller's own start-up files are no part of the deployment.
  if (prepares_tools(shown) &&
      (!file || contains_any(shown, {"activate", "/.", "/etc/", "conda.sh"})))
    return {std::move(state)};
  if (!file) {
    state.set(facts::doubt, survey_.absent_settings("the script takes its settings", path,
                                                    place_of(call.command)));
    return {std::move(state)};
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
      return !filled.empty() && filled[0] != unknown_start ? Truth(true) : std::nullopt;
    }
    const std::string name = file_name(operand);
    const bool holds_settings =
        contains(name, "env") || name.ends_with(".sh") || name.ends_with(".conf");
    if (!has({"-f", "-e", "-r", "-s"}, option) || !holds_settings || site_.image ||
        !is_known(operand))
      return std::nullopt;
    assumed.emplace_back();
    return survey_.side_file(operand, site_at(state)).has_value();
  };
  const Truth truth = evaluate_test(words, form, unary);
  return decided(truth, std::move(state), assumed, command);
}

// Scripts find their own folder, count, and hold long texts with these.
std::optional<std::string> Interpreter::known_output(const Call& call, const State& state) const {
  const std::string& name = call.words[0];
  const Strings operands = operands_of(call.words);
  if (name == "cat" && operands.empty() && call.input) return call.input->text;
  if (name == "pwd") return state.text("PWD");
  if (name == "seq") return sequence_of(call.words);
  if (operands.size() != 1 || !is_known(operands[0])) return std::nullopt;
  const std::string path = path_from("", operands[0]);
  if (name == "dirname") return contains(path, "/") ? parent_folder(path) : ".";
  if (name == "basename") return file_name(path);
  if (name == "realpath" || (name == "readlink" && has_flag(call.words, 'f')))
    return path_from(state.text("PWD"), path);
  return std::nullopt;
}

Outcome Interpreter::start_program(const Call& call, State state) {
  const std::string& name = call.words[0];
  const auto output = known_output(call, state);
  const std::string text = output.value_or(unknown_output);
  const auto write = [&](const std::string& path, const std::string& content, bool appends) {
    const std::string fact = std::string(facts::written_file) + path_from(state.text("PWD"), path);
    state.set(fact, (appends ? state.text(fact) : "") + content);
    survey_.check_size(state.text(fact), place_of(call.command));
  };
  if (const Strings files = operands_of(call.words);
      name == "tee" && call.input && !files.empty() && is_known(call.input->text.substr(0, 1))) {
    write(files[0], call.input->text, has_flag(call.words, 'a'));
  } else if (name == "cat" && output && !call.written_file.empty()) {
    write(call.written_file, text, call.appends);
  } else if (call.written_file.empty() && state.find(facts::output) != nullptr) {
    state.set(facts::output, state.text(facts::output) + text);
  }
  if (output || has({"echo", "printf", "mkdir", "sleep"}, name)) return {std::move(state)};
  for (std::string& package : packages_installed_by(call.words))
    state.change(facts::installed).values.push_back(std::move(package));
  read_command(survey_, {call.words, place_of(call.command), call.input}, site_at(state));
  return {state, std::move(state)};
}

}  // namespace archreg::shell
