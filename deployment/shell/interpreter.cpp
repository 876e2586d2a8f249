#include "deployment/shell/interpreter.hpp"

#include <fmt/format.h>

#include <utility>

#include "deployment/slurm.hpp"

namespace archreg::shell {
namespace {

constexpr int most_turns = 256;

Outcome any_status(State state) { return {state, std::move(state)}; }

// Of the launches on one line, those count that need the least of the caller, and each once.
void drop_repeats(std::vector<FoundLaunch>& launches, std::size_t first) {
  std::map<FileLine, int> fewest;
  for (std::size_t index = first; index < launches.size(); ++index) {
    const FoundLaunch& each = launches[index];
    int& detours = fewest.emplace(each.place, each.site.detours).first->second;
    detours = std::min(detours, each.site.detours);
  }
  std::set<std::string> seen;
  const auto is_repeat = [&](const FoundLaunch& each) {
    Strings parts{each.place.text(), each.site.image.value_or(""), each.site.doubt,
                  std::to_string(each.site.gpus.count.value_or(0)), join(each.arguments, "\x03")};
    for (const auto& [name, value] : each.site.variables) {
      if (each.guide != nullptr && each.guide->reads_variable(name)) parts.push_back(name + value);
    }
    return each.site.detours > fewest[each.place] || !seen.insert(join(parts, "\x03")).second;
  };
  launches.erase(
      std::remove_if(launches.begin() + static_cast<long>(first), launches.end(), is_repeat),
      launches.end());
}

}  // namespace

Interpreter::Interpreter(Survey& survey, const Script& script, Site site)
    : survey_(survey),
      script_(script),
      site_(std::move(site)),
      context_{survey, site_, script.origin, script.is_bash,
               [this](const Command& body, const State& state) { return output_of(body, state); }} {
}

void Interpreter::run_script() {
  State state;
  state.detours = site_.detours;
  for (const auto& [name, value] : std::exchange(site_.variables, {}))
    state.change(name) = {.values = {survey_.unless_secret(name, value, script_.origin.start)},
                          .is_exported = true};
  state.change("IFS") = {{" \t\n"}};
  for (const char* name : {"0", "BASH_SOURCE"}) state.set(name, script_.path);
  state.set("PWD", site_.folder.empty() ? "." : site_.folder);
  state.change(facts::arguments) = {.values = script_.arguments.value_or(Strings{}),
                                    .is_assumed = !script_.arguments};
  last_ = state;
  run_text(script_.text, script_.origin, std::move(state));
  // Another script may call these, or a command such as "$@".
  const State end = last_;
  for (const auto& [name, function] : std::map(functions_)) {
    if (called_.contains(name)) continue;
    State aside = end;
    aside.detours += most_turns;
    call_function(name, {.is_assumed = true}, std::move(aside), *function.body);
  }
}

Path Interpreter::merge(Path first, Path second, const Command& command) {
  return merged(std::move(first), std::move(second), survey_, place_of(command));
}

Outcome Interpreter::merge(Outcome first, Outcome second, const Command& command) {
  return {merge(std::move(first.success), std::move(second.success), command),
          merge(std::move(first.failure), std::move(second.failure), command)};
}

Path Interpreter::either_way(Outcome outcome, const Command& command) {
  return merge(std::move(outcome.success), std::move(outcome.failure), command);
}

void Interpreter::forget(const std::string& name, State& state, const Command& command) {
  const bool is_argument = !is_variable_name(name);
  const std::string mark = survey_.unknowns.add(
      {is_argument ? "$@" : "${" + name + "}",
       is_argument ? "the launch is reached only if the script is given arguments"
                   : fmt::format("the launch is reached only if ${} is given a value", name),
       place_of(command),
       survey_.unknowns.first_in(survey_.unset_variable(name, place_of(command)))->remedy});
  if (!is_argument) return state.set(name, mark);
  state.change(facts::arguments) = {.values = {mark}, .keys = {mark}};
}

Outcome Interpreter::decided(Truth truth, State state, const Strings& assumed,
                             const Command& command) {
  if (!truth) return any_status(std::move(state));
  Path detour;
  if (!assumed.empty()) {
    ++detour.emplace(state).detours;
    for (const std::string& name : assumed) {
      if (!name.empty()) forget(name, *detour, command);
    }
  }
  if (*truth) return {std::move(state), std::move(detour)};
  return {std::move(detour), std::move(state)};
}

Outcome Interpreter::run(const Command& command, Path path) {
  if (!path) return {};
  survey_.spend(1 + path->all().size() / 32, place_of(command));
  const auto target = std::find_if(
      command.redirections.rbegin(), command.redirections.rend(),
      [](const Redirection& each) { return starts_with_any(each.operation, {">", "1>", "&>"}); });
  return target != command.redirections.rend() ? run_redirected(command, *target, std::move(*path))
                                               : run_plain(command, std::move(*path));
}

Outcome Interpreter::run_plain(const Command& command, State state) {
  switch (command.kind) {
    case Command::Kind::simple:
      return run_simple(command, std::move(state));
    case Command::Kind::negation: {
      Outcome inner = run(command.children[0], std::move(state));
      return {std::move(inner.failure), std::move(inner.success)};
    }
    case Command::Kind::pipeline:
      return run_pipeline(command, std::move(state));
    case Command::Kind::subshell:
      keep_effects(either_way(run_apart(command.children[0], state), command), state);
      return any_status(std::move(state));
    case Command::Kind::branch: {
      Outcome condition = run(command.children[0], std::move(state));
      Outcome first = run(command.children[1], std::move(condition.success));
      return merge(std::move(first), run(command.children[2], std::move(condition.failure)),
                   command);
    }
    case Command::Kind::loop:
      return run_loop(command, std::move(state));
    case Command::Kind::each:
      return run_each(command, std::move(state));
    case Command::Kind::choice:
      return run_choice(command, std::move(state));
    case Command::Kind::function:
      functions_[command.name] = {command.children.data(), context_.origin};
      return {std::move(state)};
    case Command::Kind::test:
    case Command::Kind::arithmetic:
      return run_test(command, std::move(state));
    default:
      return run_sequence(command, std::move(state));
  }
}

Outcome Interpreter::run_sequence(const Command& command, State state) {
  Outcome now{std::move(state)};
  const Command* last = &command;
  for (const Command& next : command.children) {
    if (next.kind == Command::Kind::both) {
      Outcome own = run(next.children[0], std::exchange(now.success, {}));
      now = merge(std::move(now), std::move(own), next);
    } else if (next.kind == Command::Kind::either) {
      Outcome own = run(next.children[0], std::exchange(now.failure, {}));
      now = merge(std::move(now), std::move(own), next);
    } else {
      Path path = either_way(std::move(now), *last);
      if (path && command.children.size() > 1 && frames_.empty() &&
          &next == &command.children.back())
        last_ = *path;
      now = run(next, std::move(path));
    }
    last = &next;
  }
  return now;
}

// As in a subshell, `break` and `return` do not leave it.
Outcome Interpreter::run_apart(const Command& command, State state) {
  auto loops = std::exchange(loops_, {});
  frames_.emplace_back();
  Outcome outcome = run(command, std::move(state));
  frames_.pop_back();
  loops_ = std::move(loops);
  return outcome;
}

std::string Interpreter::output_of(const Command& command, State state) {
  const Survey::Nesting nesting(survey_, place_of(command));
  state.set(facts::output, "");
  auto piped = std::exchange(piped_, {});
  Outcome outcome = run_apart(command, std::move(state));
  piped_ = std::move(piped);
  may_have_failed_ = outcome.failure.has_value();
  const Path end = either_way(std::move(outcome), command);
  std::string text = end ? end->text(facts::output) : unknown_output;
  while (text.ends_with('\n')) text.pop_back();
  return text;
}

Outcome Interpreter::run_pipeline(const Command& command, State state) {
  const Variable* outer = state.find(facts::output);
  const auto earlier = outer != nullptr
                           ? std::optional(Variable{{state.text(facts::output) + unknown_output}})
                           : std::nullopt;
  for (const Command& each : command.children) {
    state.set(facts::output, "");
    keep_effects(either_way(run_apart(each, state), each), state);
    const bool has_document = !each.redirections.empty() && each.redirections[0].operation == "<<";
    piped_ = {state.text(facts::output),
              {context_.origin.at(has_document ? each.redirections[0].line : each.line),
               has_document && context_.origin.keeps_lines}};
  }
  piped_.reset();
  state.restore(facts::output, earlier);
  return any_status(std::move(state));
}

Path Interpreter::run_turn(const Command& body, Path path, Path& left) {
  loops_.emplace_back();
  Path end = either_way(run(body, std::move(path)), body);
  Loop loop = std::move(loops_.back());
  loops_.pop_back();
  left = merge(std::move(left), std::move(loop.left), body);
  return merge(std::move(end), std::move(loop.resumed), body);
}

// Once the loop may have ended, each turn is merged with the last, which soon changes nothing.
Outcome Interpreter::run_loop(const Command& command, State state) {
  Path left;
  Path now = std::move(state);
  for (int turn = 0; now && turn < 2 * most_turns; ++turn) {
    Outcome condition = run(command.children[0], now);
    left = merge(std::move(left), std::move(condition.failure), command);
    Path next = either_way(
        run(command.children[2], run_turn(command.children[1], std::move(condition.success), left)),
        command);
    if (next && left && next->detours > left->detours) {
      left = merge(std::move(left), std::move(next), command);
      break;
    }
    if (next && (turn >= most_turns || (left && left->detours <= next->detours))) {
      next->detours = now->detours;
      next = merge(now, std::move(next), command);
    }
    if (next == now) break;
    now = std::move(next);
  }
  return {std::move(left)};
}

Outcome Interpreter::run_each(const Command& command, State state) {
  Expander expander(context_, state, command.line);
  const Strings values = expander.fields(command.words);
  Path left;
  Path now = std::move(state);
  for (const std::string& value : values) {
    if (!now) break;
    now->set(command.name, value, !expander.assumed().empty());
    Path next = run_turn(command.children[0], now, left);
    // What is not known may be any number of words.
    now = is_known(value) ? std::move(next) : merge(std::move(now), std::move(next), command);
  }
  return {merge(std::move(now), std::move(left), command)};
}

Outcome Interpreter::run_choice(const Command& command, State state) {
  Expander expander(context_, state, command.line, Expander::Use::test);
  const std::string word = expander.text(command.words[0]);
  const Strings assumed = expander.assumed();
  Outcome all;
  Path fallen;
  Path unmatched = state;
  for (const Command& arm : command.children) {
    Truth truth = false;
    for (const Word& each : arm.words) {
      const Truth own = matches_pattern(expander.pattern(each), word);
      if (truth != true && own != false) truth = own;
    }
    Path entered = truth != false ? unmatched : std::nullopt;
    if (truth == true) unmatched.reset();
    if (!entered) entered = decided(false, state, assumed, command).success;
    // On a detour through a plain word, that word is the value.
    if (entered && entered->detours > state.detours && command.words[0].parts.size() == 1 &&
        command.words[0].parts[0].operation.empty() &&
        is_variable_name(command.words[0].parts[0].text) && !arm.words[0].literal().empty() &&
        !contains_any(arm.words[0].literal(), {"*", "?", "["})) {
      entered->set(command.words[0].parts[0].text, std::string(arm.words[0].literal()));
    }
    Outcome own =
        run(arm.children[0], merge(std::move(entered), std::exchange(fallen, {}), command));
    if (arm.name == ";&") {
      fallen = either_way(std::move(own), command);
    } else if (arm.name == ";;&") {
      unmatched = merge(std::move(unmatched), either_way(std::move(own), command), command);
    } else {
      all = merge(std::move(all), std::move(own), command);
    }
  }
  return merge(std::move(all), {merge(std::move(unmatched), std::move(fallen), command)}, command);
}

Outcome Interpreter::run_test(const Command& command, State state) {
  Expander expander(context_, state, command.line, Expander::Use::test);
  if (command.kind == Command::Kind::arithmetic) {
    const std::string expression = expander.text(command.words[0]);
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the expander changes `state`.
    const State before = state;
    const Number value = expander.arithmetic(expression);
    // One that counts is seldom a test.
    return decided(value ? Truth(*value != 0) : std::nullopt, state,
                   state == before ? expander.assumed() : Strings{}, command);
  }
  Strings words;
  for (const Word& word : command.words) {
    const bool is_pattern = !words.empty() && has({"=", "==", "!="}, words.back());
    words.push_back(is_pattern ? expander.pattern(word) : expander.text(word));
  }
  return test(words, TestForm::double_brackets, expander.assumed(), state, command);
}

Outcome Interpreter::run_text(const std::string& text, const TextOrigin& origin, State state) {
  const Survey::Nesting nesting(survey_, origin.start);
  survey_.spend(text.size() / 64, origin.start);
  try {
    trees_.push_back(parse_script(text));
  } catch (const SyntaxError& error) {
    const FileLine place = origin.at(error.line);
    if (contains(error.what(), "limit")) throw UsageError(place.text() + ": " + error.what());
    survey_.lost_track = survey_.unknowns.add(
        {"...", fmt::format("archreg cannot read this as a script: {}", error.what()), place,
         "Check it with 'bash -n'."});
    if (const ContainerGuide* guide = engine_mentioned_in(survey_, text))
      survey_.add_unread(survey_.lost_track, site_at(state), guide);
    state.set(facts::doubt, survey_.lost_track);
    return any_status(std::move(state));
  }
  const TextOrigin outer = std::exchange(context_.origin, origin);
  Outcome outcome = run(trees_.back(), std::move(state));
  context_.origin = outer;
  return outcome;
}

Outcome Interpreter::run_in_frame(const std::function<Outcome(State)>& body, State state,
                                  const std::optional<Variable>& arguments,
                                  const Command& command) {
  frames_.emplace_back();
  if (arguments) {
    frames_.back().hidden[facts::arguments] = *state.find(facts::arguments);
    state.change(facts::arguments) = *arguments;
  }
  auto loops = std::exchange(loops_, {});
  Outcome outcome = body(std::move(state));
  loops_ = std::move(loops);
  Frame frame = std::move(frames_.back());
  frames_.pop_back();
  for (Path* path :
       {&outcome.success, &outcome.failure, &frame.returned.success, &frame.returned.failure}) {
    for (const auto& [name, earlier] : frame.hidden) {
      if (*path) (*path)->restore(name, earlier);
    }
  }
  return merge(std::move(outcome), std::move(frame.returned), command);
}

Outcome Interpreter::call_function(const std::string& name, const Variable& arguments, State state,
                                   const Command& command) {
  // A function that calls itself mostly tries again, which starts nothing new.
  if (has(running_, name)) return any_status(std::move(state));
  const Survey::Nesting nesting(survey_, place_of(command));
  const Function function = functions_.at(name);
  called_.insert(name);
  running_.push_back(name);
  const auto body = [&](State inner) {
    const TextOrigin outer = std::exchange(context_.origin, function.origin);
    Outcome outcome = run(*function.body, std::move(inner));
    context_.origin = outer;
    return outcome;
  };
  Outcome outcome = run_in_frame(body, std::move(state), arguments, command);
  running_.pop_back();
  return outcome;
}

void read_script(Survey& survey, const Script& script, Site site) {
  take_slurm_directives(survey, script.text, script.origin, site);
  const std::size_t first = survey.launches.size();
  Interpreter(survey, script, site).run_script();
  drop_repeats(survey.launches, first);
  if (survey.launches.size() > first) return;
  int line = 0;
  for (const std::string& text :
       split(replace_all(script.text, "\\\n", "\x03"), "\n", EmptyPieces::keep)) {
    ++line;
    if (const ContainerGuide* guide = engine_mentioned_in(survey, replace_all(text, "\x03", " "))) {
      return survey.add_unread(
          survey.unknowns.add({"...",
                               "archreg cannot follow how the script comes to run this launch",
                               script.origin.at(line)}),
          std::move(site), guide);
    }
    line += static_cast<int>(std::ranges::count(text, '\x03'));
  }
}

}  // namespace archreg::shell
