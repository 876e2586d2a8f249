#include "check/search/draft.hpp"

namespace archreg {
namespace {

// Documents and chats turn two dashes into a long one, and a broken line leaves a blank in front.
bool looks_like_flag(const std::string& word) {
  const std::string_view bare = trim(word);
  if (starts_with_any(bare, {"\u2013", "\u2014"})) return true;
  return bare.size() > 1 && bare.starts_with('-') && !parse_number<double>(bare);
}

bool is_value_of(const Argument& last, const std::string& word, const EngineOptions& options) {
  if (!looks_like_flag(word)) return true;
  const EngineOption* option = options.find(last.flag);
  return option != nullptr && last.values.size() < option->least_values &&
         !word.starts_with("--") && options.find(word.substr(0, word.find('='))) == nullptr;
}

}  // namespace

bool sets_variable(const std::string& word) {
  const std::size_t end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
  return end != 0 && end != std::string::npos && word[end] == '=';
}

Strings Argument::words() const {
  Strings all = values;
  if (is_joined && !all.empty()) {
    all[0] = flag + "=" + all[0];
  } else {
    all.insert(all.begin(), flag);
  }
  return all;
}

std::vector<Argument> parse_arguments(const Strings& words, const EngineOptions& options) {
  std::vector<Argument> arguments;
  for (const std::string& word : words) {
    if (!arguments.empty() && is_value_of(arguments.back(), word, options)) {
      arguments.back().values.push_back(word);
    } else if (const std::size_t end = word.find_first_of("= ");
               end != std::string::npos && word[end] == '=') {
      arguments.push_back({word.substr(0, end), {word.substr(end + 1)}, true});
    } else {
      arguments.push_back({word});
    }
  }
  return arguments;
}

Draft::Draft(const LaunchAttempt& launch, const SearchGround& ground)
    : arguments(parse_arguments(launch.arguments, ground.options)),
      variables(launch.variables),
      gpu(launch.gpu),
      ground_(&ground) {
  for (std::size_t index = 0; index < arguments.size(); ++index) arguments[index].origin = index;
}

LaunchAttempt Draft::attempt() const {
  LaunchAttempt flat{.variables = variables, .gpu = gpu};
  for (const Argument& each : arguments)
    std::ranges::move(each.words(), std::back_inserter(flat.arguments));
  return flat;
}

const Argument* Draft::find(const std::string& flag) const {
  const std::string name = ground_->options.name_of(flag);
  const Argument* last = nullptr;
  for (const Argument& each : arguments) {
    if (ground_->options.name_of(each.flag) == name) last = &each;
  }
  return last;
}

std::optional<std::uint64_t> Draft::number(const Strings& names) const {
  const Argument* argument = names.empty() ? nullptr : find(names[0]);
  if (argument == nullptr || argument->values.empty()) return std::nullopt;
  return parse_number<std::uint64_t>(argument->values[0]);
}

std::optional<std::string> Draft::variable(const std::string& name) const {
  const auto changed = variables.find(name);
  return changed != variables.end() ? changed->second : ground_->environment.find(name);
}

void Draft::set(const std::string& flag, Strings values) {
  const Argument* present = find(flag);
  if (present == nullptr) {
    arguments.push_back({.flag = flag, .values = std::move(values), .is_as_meant = false});
  } else if (present->values != values) {
    Argument& own = arguments[present - arguments.data()];
    own.values = std::move(values);
    own.is_as_meant = false;
  }
}

void Draft::set_variable(const std::string& name, std::optional<std::string> value) {
  if (value == ground_->environment.find(name)) {
    variables.erase(name);
  } else {
    variables[name] = std::move(value);
  }
}

void Draft::apply(const Strings& change) {
  Strings settings;
  for (const std::string& word : change) {
    if (word.starts_with("!-")) {
      while (const Argument* present = find(word.substr(1)))
        arguments.erase(arguments.begin() + (present - arguments.data()));
    } else if (word.starts_with('!')) {
      set_variable(word.substr(1), std::nullopt);
    } else if (sets_variable(word)) {
      set_variable(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
    } else {
      settings.push_back(word);
    }
  }
  for (Argument& each : parse_arguments(settings, ground_->options))
    set(each.flag, std::move(each.values));
}

}  // namespace archreg
