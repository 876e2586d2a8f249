#include <fmt/format.h>

#include <span>
#include <utility>

#include "deployment/mounts.hpp"
#include "deployment/shell/braces.hpp"
#include "deployment/shell/interpreter.hpp"
#include "support/files.hpp"

namespace archreg::shell {
namespace {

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
  return join(lines, "\n") + "\n";
}

// Shells differ on backslashes and on all options but -n.
std::optional<std::string> echoed(Strings words) {
  const bool ends_line = words.size() < 2 || words[1] != "-n";
  words.erase(words.begin(), words.begin() + (ends_line ? 1 : 2));
  const std::string text = join(words, " ");
  const bool has_option = !words.empty() && has({"-e", "-E", "-n", "-en", "-ne"}, words[0]);
  if (has_option || contains(text, "\\")) return std::nullopt;
  return ends_line ? text + "\n" : text;
}

}  // namespace

void Interpreter::take_input(Call& call, State& state) {
  call.input = std::exchange(piped_, {});
  for (const Redirection& each : call.command.redirections) {
    if (!each.operation.starts_with("<<")) continue;
    call.input = {Expander(context_, state, each.line).text(*each.target),
                  {context_.origin.at(each.line), context_.origin.keeps_lines}};
  }
}

Outcome Interpreter::run_redirected(const Command& command, const Redirection& target,
                                    State state) {
  const std::string path = Expander(context_, state, target.line).text(*target.target);
  const Variable* outer = state.find(facts::output);
  const auto earlier = outer != nullptr ? std::optional(*outer) : std::nullopt;
  const bool is_file = !target.operation.ends_with('&') && !path.starts_with("/dev/");
  state.restore(facts::output, is_file ? std::optional(Variable{}) : std::nullopt);
  Outcome outcome = run_plain(command, std::move(state));
  for (Path* end : {&outcome.success, &outcome.failure}) {
    if (!*end) continue;
    if (is_file)
      write(path, (*end)->text(facts::output), target.operation.ends_with(">>"), **end, command);
    (*end)->restore(facts::output, earlier);
  }
  return outcome;
}

void Interpreter::write(const std::string& path, const std::string& text, bool appends,
                        State& state, const Command& command) {
  std::string whole = text;
  if (appends) {
    const auto file = survey_.side_file(path, site_at(state));
    whole.insert(0, file ? file->text : std::string(unknown_output) + "\n");
  }
  if (contains(whole, unknown_output)) {
    whole = replace_all(
        std::move(whole), unknown_output,
        survey_.unknowns.add({"...",
                              fmt::format("only running the script tells what {} then holds", path),
                              place_of(command),
                              fmt::format("Give a copy of it with --mount {}=FILE.",
                                          shell_word(survey_.unknowns.shown(path)))}));
  }
  survey_.check_size(whole, place_of(command));
  state.change(std::string(facts::written_file) + path_from(state.text("PWD"), path)) = {{whole}};
}

void Interpreter::change_files(const Call& call, State& state) {
  const std::string name = file_name(call.words[0]);
  const Strings files = operands_of(call.words);
  if (name == "tee" || (name == "sudo" && !files.empty() && files[0] == "tee")) {
    for (const std::string& file : std::span(files).subspan(name == "sudo" ? 1 : 0))
      write(file, call.input ? call.input->text : unknown_output, has_flag(call.words, 'a'), state,
            call.command);
  }
  const bool edits = has({"sed", "perl", "yq"}, name) &&
                     (has_flag(call.words, 'i') || has(call.words, "--in-place"));
  const bool copies = has({"cp", "mv"}, name) && files.size() == 2;
  // The other operands are programs, folders and weights.
  for (const std::string& file : std::span(files).subspan(copies ? 1 : 0)) {
    if ((!edits && !copies) || !survey_.side_file(file, site_at(state))) continue;
    const auto source = copies ? survey_.side_file(files[0], site_at(state)) : std::nullopt;
    write(file, source ? source->text : unknown_output, /*appends=*/false, state, call.command);
  }
}

// What a subshell does to the files outlasts it.
void Interpreter::keep_effects(const Path& end, State& state) {
  if (!end) return;
  for (const auto& [name, variable] : end->all()) {
    const Variable* own = state.find(name);
    if ((name.starts_with(facts::written_file) || name == facts::installed ||
         name == facts::output) &&
        (own == nullptr || *own != variable))
      state.change(name) = variable;
  }
}

// Scripts find their own folder, count, and hold long texts with these.
std::optional<std::string> Interpreter::known_output(const Call& call, const State& state) {
  const std::string& name = call.words[0];
  const Strings operands = operands_of(call.words);
  if (name == "cat" && operands.empty() && call.input) return call.input->text;
  if (name == "echo") return echoed(call.words);
  if (name == "pwd") return state.text("PWD") + "\n";
  if (name == "seq") return sequence_of(call.words);
  if (operands.size() != 1 || !is_known(operands[0])) return std::nullopt;
  const std::string path = path_from("", operands[0]);
  if (name == "dirname") return (contains(path, "/") ? parent_folder(path) : ".") + "\n";
  if (name == "basename") return file_name(path) + "\n";
  if (name == "realpath" || (name == "readlink" && has_flag(call.words, 'f')))
    return path_from(state.text("PWD"), path) + "\n";
  return std::nullopt;
}

Outcome Interpreter::start_program(const Call& call, State state) {
  const auto output = known_output(call, state);
  const std::string so_far = state.text(facts::output);
  if (state.find(facts::output) != nullptr && (output || !so_far.ends_with(unknown_output))) {
    state.set(facts::output, so_far + output.value_or(unknown_output));
    survey_.check_size(state.text(facts::output), place_of(call.command));
  }
  if (output || has({"echo", "printf", "mkdir", "sleep"}, call.words[0])) return {std::move(state)};
  const Site site = site_at(state);
  for (std::string& package : packages_installed_by(survey_, call.words, site))
    state.change(facts::installed).values.push_back(std::move(package));
  read_command(survey_, {call.words, place_of(call.command), call.input}, site);
  change_files(call, state);
  return {state, std::move(state)};
}

}  // namespace archreg::shell
