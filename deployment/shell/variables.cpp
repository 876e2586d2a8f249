#include <fmt/format.h>

#include "deployment/shell/braces.hpp"
#include "deployment/shell/interpreter.hpp"

namespace archreg::shell {

std::string Interpreter::unfollowed(const std::string& name, int line) {
  return survey_.unknowns.add({"${" + name + "}",
                               fmt::format("archreg does not follow how ${} is changed", name),
                               context_.origin.at(line)});
}

// It makes room for the element.
std::optional<std::size_t> Interpreter::place_in(Variable& variable, const std::string& key,
                                                 Expander& expander) {
  std::size_t at = std::ranges::find(variable.keys, key) - variable.keys.begin();
  if (variable.is_associative) {
    if (at == variable.keys.size()) variable.keys.push_back(key);
  } else {
    const Number index = expander.arithmetic(key);
    if (!index) return std::nullopt;
    at = *index < 0 ? variable.values.size() + *index : *index;
    if (at > variable.values.size() + most_listed_words) return std::nullopt;
  }
  variable.values.resize(std::max(variable.values.size(), at + 1), no_element);
  return at;
}

std::string Interpreter::value_to_keep(const std::string& name, const Variable& variable,
                                       std::string value, Expander& expander, int line) {
  if (contains(variable.attributes, "i")) {
    const Number number = expander.arithmetic(value);
    return number ? std::to_string(*number) : unfollowed(name, line);
  }
  if (contains(variable.attributes, "l")) value = lower_case(value);
  if (contains(variable.attributes, "u")) value = upper_case(value);
  return survey_.unless_secret(name, value, context_.origin.at(line));
}

void Interpreter::assign(const Assignment& assignment, State& state, int line) {
  Expander expander(context_, state, line);
  const std::string& name = assignment.name;
  const Variable* old = state.find(name);
  Variable next = old != nullptr ? *old : Variable{};
  if (contains(next.attributes, "r")) {
    state.change(name).values = {unfollowed(name, line)};  // The shell may also stop here.
    return;
  }
  if (assignment.is_array && !assignment.appends) next.values = next.keys = {};
  for (const Assignment::Element& element : assignment.elements) {
    if (assignment.is_array && element.index.empty()) {
      std::ranges::move(expander.fields({element.value}), std::back_inserter(next.values));
      next.keys.resize(next.is_associative ? next.values.size() : 0);
      continue;
    }
    std::string value = expander.text(element.value);
    const auto at =
        place_in(next, element.index.empty() ? "0" : expander.text(element.index[0]), expander);
    if (!at) {
      next.values = {unfollowed(name, line)};
      continue;
    }
    std::string& kept = next.values[*at];
    if (assignment.appends && !assignment.is_array && kept != no_element)
      value.insert(0, contains(next.attributes, "i") ? kept + "+" : kept);
    kept = value_to_keep(name, next, std::move(value), expander, line);
  }
  survey_.check_size(join(next.values, "        "), context_.origin.at(line));
  next.is_assumed = !expander.assumed().empty() || (assignment.appends && next.is_assumed);
  next.is_exported = next.is_exported || state.find(facts::exports_all) != nullptr;
  state.change(name) = std::move(next);
}

Outcome Interpreter::declare(const Call& call, State state) {
  const std::string& name = call.words[0];
  const int line = call.command.line;
  const bool is_local =
      !frames_.empty() && name != "export" && name != "readonly" && !has_flag(call.words, 'g');
  const auto prepare = [&](const std::string& variable) {
    const Variable* old = state.find(variable);
    if (is_local) frames_.back().hidden.emplace(variable, old ? std::optional(*old) : std::nullopt);
    if (is_local && old != nullptr) state.change(variable).attributes.clear();
    if (has_flag(call.words, 'A')) state.change(variable) = {.is_associative = true};
    for (const char letter : {'i', 'l', 'u'}) {
      if (has_flag(call.words, letter)) state.change(variable).attributes += letter;
    }
  };
  const auto finish = [&](const std::string& variable) {
    if (state.find(variable) == nullptr) return;
    if (name == "readonly" || has_flag(call.words, 'r')) state.change(variable).attributes += 'r';
    if (name == "export" || has_flag(call.words, 'x')) {
      state.change(variable).is_exported = !has_flag(call.words, 'n');
    } else if (has_flag(call.words, 'n')) {  // Another name for a variable.
      for (const std::string& each : {state.text(variable), variable}) {
        if (is_variable_name(each)) state.set(each, unfollowed(each, line));
      }
    }
  };
  if (has_flag(call.words, 'f')) return {std::move(state)};
  for (const std::string& word : operands_of(call.words)) {
    const std::string variable = word.substr(0, word.find('='));
    if (!is_known(variable)) state.set(facts::doubt, variable);
    if (!is_variable_name(variable)) continue;
    prepare(variable);
    if (variable != word) {
      state.set(
          variable,
          survey_.unless_secret(variable, word.substr(variable.size() + 1), place_of(call.command)),
          call.is_assumed);
    } else if (is_local && !has_flag(call.words, 'A')) {
      state.change(variable).values = state.change(variable).keys = {};
    } else if (state.find(variable) == nullptr && !site_.has_other_variables) {
      state.change(variable);
    }
    finish(variable);
  }
  for (const Assignment& each : call.command.assignments) prepare(each.name);
  // All its words are expanded before any is assigned.
  const State before = state;
  for (const Assignment& each : call.command.assignments) {
    State own = before;
    // A script that is sourced twice sets its constants twice.
    if (own.find(each.name) != nullptr) std::erase(own.change(each.name).attributes, 'r');
    assign(each, own, line);
    state.change(each.name) = own.change(each.name);
    finish(each.name);
  }
  return {std::move(state)};
}

void Interpreter::unset(const std::string& operand, State& state, int line) {
  const std::string name = operand.substr(0, operand.find('['));
  if (!is_variable_name(name)) return;
  if (name == operand || operand.ends_with("[@]")) {
    state.change(name) = {};
    return;
  }
  Expander expander(context_, state, line);
  Variable next = state.change(name);
  const auto at =
      place_in(next, operand.substr(name.size() + 1, operand.size() - name.size() - 2), expander);
  if (!at) return state.set(name, unfollowed(name, line));
  next.values[*at] = no_element;
  while (!next.values.empty() && next.values.back() == no_element) next.values.pop_back();
  next.keys.resize(next.is_associative ? next.values.size() : 0);
  state.change(name) = std::move(next);
}

Outcome Interpreter::read_into_variables(const Call& call, State state) {
  const Strings names = operands_of(call.words);
  if (call.words[0] == "read" && names.size() == 1 && has_flag(call.words, 'a') && call.input &&
      is_known(call.input->text)) {
    const std::string line = call.input->text.substr(0, call.input->text.find('\n'));
    state.change(names[0]) = {.values = split(line, state.separators())};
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

}  // namespace archreg::shell
