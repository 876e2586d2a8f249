#include "deployment/shell/expansion.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <utility>

#include "deployment/shell/braces.hpp"

namespace archreg::shell {
namespace {

constexpr std::size_t longest_edited_value = 512;

// The shell, the system or a scheduler sets these, whatever the caller does.
bool is_set_when_run(const std::string& name) {
  static const Strings names = split(
      "? $ ! - RANDOM SECONDS HOSTNAME HOME USER LOGNAME UID EUID PATH SHELL OSTYPE PPID OLDPWD "
      "LINENO PIPESTATUS FUNCNAME OPTARG REPLY",
      " ");
  return has(names, name) || starts_with_any(name, {"BASH", "SLURM_", "PBS_"});
}

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// ${NAME#PATTERN} and its three kin.
std::string without_end(const std::string& value, const std::string& operation,
                        const std::string& pattern) {
  for (std::size_t step = 0; step <= value.size(); ++step) {
    const std::size_t length = operation.size() == 1 ? step : value.size() - step;
    const std::size_t rest = value.size() - length;
    if (operation[0] == '#' && matches(pattern, value.substr(0, length)))
      return value.substr(length);
    if (operation[0] == '%' && matches(pattern, value.substr(rest))) return value.substr(0, rest);
  }
  return value;
}

// ${NAME/PATTERN/TEXT} and its kin.
std::string replaced(const std::string& value, const std::string& operation,
                     const std::string& pattern, const std::string& text) {
  if (pattern.empty())
    return operation == "/#" ? text + value : operation == "/%" ? value + text : value;
  std::string result;
  for (std::size_t start = 0; start < value.size();) {
    std::size_t length = value.size() - start;
    while (length > 0 && !matches(pattern, value.substr(start, length)))
      length = operation == "/%" ? 0 : length - 1;
    result += length > 0 ? text : value.substr(start, 1);
    start += std::max<std::size_t>(length, 1);
    if (operation == "/#" || (length > 0 && operation != "//")) return result + value.substr(start);
  }
  return result;
}

}  // namespace

// Collects words. Without separators it makes one text.
class Expander::Fields {
 public:
  enum class Form { words, text, pattern };
  Fields(Form form, std::string separators = {})
      : form_(form), separators_(std::move(separators)) {}

  void add(std::string_view text, bool is_quoted) {
    has_word_ = has_word_ || is_quoted || !text.empty();
    is_glob_ = is_glob_ || (!is_quoted && contains(text, "*"));
    for (const char letter : text) {
      if (form_ == Form::pattern && is_quoted && contains("*?[\\", {&letter, 1})) word_ += '\\';
      word_ += letter;
    }
  }

  void add_expanded(const std::string& text, bool is_quoted) {
    if (is_quoted || form_ != Form::words) return add(text, is_quoted);
    if (!is_known(separators_)) return add(text + separators_, false);
    bool is_in_mark = false;
    for (const char letter : text) {
      is_in_mark = letter == unknown_start || (is_in_mark && letter != unknown_end);
      if (is_in_mark || !contains(separators_, {&letter, 1})) {
        add({&letter, 1}, false);
        continue;
      }
      has_word_ = has_word_ || std::isspace(static_cast<unsigned char>(letter)) == 0;
      end_word();
    }
  }

  void end_word() {
    if (form_ != Form::words) return add(" ", false);
    if (std::exchange(is_glob_, false)) globs.push_back(words.size());
    if (std::exchange(has_word_, false)) words.push_back(std::exchange(word_, {}));
  }

  const std::string& text() const { return word_; }

  Strings words;
  std::vector<std::size_t> globs;

 private:
  Form form_;
  std::string separators_;
  std::string word_;
  bool has_word_ = false;
  bool is_glob_ = false;
};

Strings Expander::fields(const std::vector<Word>& words) {
  Fields all(Fields::Form::words, state_.separators());
  const auto add = [&](const Word& word) {
    add_word(word, all, /*splits_text=*/false);
    all.end_word();
  };
  for (const Word& word : words) {
    if (!context_.is_bash || !has_braces(word)) {
      add(word);
    } else if (const auto several = expand_braces(word)) {
      context_.survey.spend(several->size(), context_.origin.at(line_));
      std::ranges::for_each(*several, add);
    } else {
      all.words.push_back(unknown({.source = "{...}", .line = line_}, "stands for too many words"));
    }
  }
  // A pattern that matches nothing stays as it is, which is taken to hold for all but paths.
  for (const std::size_t index : all.globs) {
    std::string& word = all.words.at(index);
    if (!contains_any(word, {"/", "*."}) || word.starts_with('-') || contains(word, "=")) continue;
    word = unknown({.source = word, .line = line_}, "depends on the files that are there");
  }
  context_.survey.spend(all.words.size() / 8, context_.origin.at(line_));
  return std::move(all.words);
}

std::string Expander::text(const Word& word) {
  Fields one(Fields::Form::text);
  add_word(word, one, /*splits_text=*/false);
  return one.text();
}

std::string Expander::pattern(const Word& word) {
  Fields one(Fields::Form::pattern);
  add_word(word, one, /*splits_text=*/false);
  return one.text();
}

Number Expander::arithmetic(const std::string& expression) {
  const NumberStore store{
      [&](const std::string& name) -> Number {
        const Strings items = value_of({.text = name, .line = line_}).items;
        return items.empty() || trim(items[0]).empty() ? 0
                                                       : parse_number<std::int64_t>(trim(items[0]));
      },
      [&](const std::string& name, Number value) {
        state_.set(name,
                   value ? std::to_string(*value)
                         : unknown({.source = "${" + name + "}", .line = line_},
                                   "is worked out from a value that is not known"),
                   !assumed_.empty());
      }};
  return evaluate_arithmetic(expression, store);
}

std::string Expander::unknown(const Part& part, const std::string& reason) {
  return context_.survey.unknowns.add(
      {part.source, (part.source.size() > 400 ? "a value" : part.source) + " " + reason,
       context_.origin.at(part.line)});
}

std::string Expander::home() {
  const Strings items = variable("HOME", line_).values;
  return items.empty() ? "~" : items[0];
}

void Expander::add_word(const Word& word, Fields& fields, bool splits_text) {
  for (const Part& part : word.parts) {
    std::string value;
    if (part.kind == Part::Kind::parameter) {
      add_parameter(part, fields);
    } else if (part.kind == Part::Kind::output) {
      value = context_.output_of(part.body.at(0), state_);
      if (contains(value, unknown_output) || !part.operation.empty())
        value = unknown(part, "is a command's output, and archreg runs nothing");
      fields.add_expanded(value, part.is_quoted);
    } else if (part.kind == Part::Kind::arithmetic) {
      const Number number = arithmetic(text(part.operands.at(0)));
      fields.add(number ? std::to_string(*number)
                        : unknown(part, "is worked out from a value that is not known"),
                 part.is_quoted);
    } else if (&part == word.parts.data() && !part.is_quoted &&
               (part.text.starts_with("~/") || word.literal() == "~")) {
      fields.add(home(), true);
      fields.add(part.text.substr(1), false);
    } else if (splits_text) {
      fields.add_expanded(part.text, part.is_quoted);
    } else {
      fields.add(part.text, part.is_quoted);
    }
    context_.survey.check_size(fields.text(), context_.origin.at(line_));
  }
}

Variable Expander::variable(const std::string& name, int line) {
  Variable found;
  if (const Variable* own = state_.find(name)) {
    found = *own;
  } else if (const auto value = context_.site.variable(name)) {
    found.values = {*value};
  } else if (is_set_when_run(name)) {
    found.values = {
        unknown({.source = "${" + name + "}", .line = line}, "is set only when it runs")};
  } else if (context_.site.has_other_variables && is_variable_name(name)) {
    found.values = {context_.survey.unset_variable(name, context_.origin.at(line))};
    found.is_assumed = true;
  }
  if (found.is_assumed) add_once(assumed_, name);
  std::size_t bytes = 0;
  for (const std::string& each : found.values) bytes += each.size() + 32;
  context_.survey.spend(bytes / 256, context_.origin.at(line));
  return found;
}

// The last argument may be a mark for any number of them.
Expander::Value Expander::argument(const std::string& name, int line) {
  const Variable all = variable(facts::arguments, line);
  const bool is_open = !all.keys.empty();
  if (name == "@" || name == "*") return {all.values, true};
  if (name == "#") return {{is_open ? all.keys[0] : std::to_string(all.values.size())}};
  const std::size_t index = parse_number<std::size_t>(name).value_or(SIZE_MAX) - 1;
  if (index < all.values.size()) return {{all.values[index]}};
  if (!is_open && !all.is_assumed) return {};
  return {{context_.survey.unset_variable(name, context_.origin.at(line))}};
}

Expander::Value Expander::value_of(const Part& part) {
  std::string name = part.text;
  if (part.prefix == '!' && part.index.empty()) {
    name = join(variable(name, part.line).values, "");
    if (!is_variable_name(name)) return {{unknown(part, "names a variable that is not known")}};
  }
  Value value;
  if (name != "0" && name.find_first_of("@*#0123456789") == 0) {
    value = argument(name, part.line);
  } else {
    const Variable found = variable(name, part.line);
    const std::string index = part.index.empty() ? "0" : text(part.index[0]);
    const Strings& items = found.values;
    const auto count = std::ssize(items);
    if (index == "@" || index == "*") {
      value.is_list = true;
      for (long each = 0; each < count; ++each) {
        if (items[each] == no_element) continue;
        const bool has_key = found.is_associative && each < std::ssize(found.keys);
        value.items.push_back(part.prefix != '!' || (!has_key && !is_known(items[each]))
                                  ? items[each]
                              : has_key ? found.keys[each]
                                        : std::to_string(each));
      }
    } else if (found.is_associative && is_known(index)) {
      const auto at = std::ranges::find(found.keys, index) - found.keys.begin();
      if (at < count) value.items = {items[at]};
    } else if (const Number at = index == "0" ? 0 : arithmetic(index); !at) {
      value.items = {unknown(part, "has an index that is not known")};
    } else if (*at >= -count && *at < count) {
      value.items = {items[*at < 0 ? count + *at : *at]};
    } else if (count > 0 && !is_known(items.back())) {
      value.items = {items.back()};
    } else if (found.is_assumed && !part.index.empty()) {
      value.items = {context_.survey.unset_variable("@", context_.origin.at(part.line))};
    }
  }
  std::erase(value.items, no_element);
  for (std::string& item : value.items) {
    if (use_ != Use::test) break;
    std::string plain = context_.survey.unknowns.without_unset(item);
    if (plain != item) add_once(assumed_, name);
    item = std::move(plain);
  }
  return value;
}

// ${NAME:-WORD} and its kin. False if the value itself is to be used.
bool Expander::add_substitute(const Part& part, const Value& value, Fields& fields) {
  const Unknowns& unknowns = context_.survey.unknowns;
  const std::string whole = join(value.items, " ");
  const std::string plain = unknowns.without_unset(whole);
  const bool is_absent =
      value.items.empty() || (plain.empty() && (part.operation[0] == ':' || !whole.empty()));
  const char kind = part.operation.back();
  if (kind == '?') {
    if (!is_absent) return false;
    fields.add(context_.survey.unset_variable(part.text, context_.origin.at(part.line)), true);
    return true;
  }
  if (is_absent == (kind == '+')) {
    if (kind == '+') fields.add("", part.is_quoted && !value.is_list);
    return kind == '+';
  }
  if (kind == '=') {
    state_.set(part.text, text(part.operands[0]), !assumed_.empty());
    fields.add_expanded(state_.text(part.text), part.is_quoted);
  } else if (kind == '+' && plain.starts_with(unknown_start) &&
             !unknowns.first_in(plain)->stand_in && !unknowns.first_in(plain)->is_secret) {
    fields.add(plain, true);
  } else {
    fields.add("", part.is_quoted);
    add_word(part.operands[0], fields, /*splits_text=*/true);
  }
  return true;
}

Expander::Value Expander::sliced(const Part& part, Value value) {
  const Number first = arithmetic(text(part.operands[0]));
  const Number length = part.operands.size() > 1 ? arithmetic(text(part.operands[1])) : INT32_MAX;
  const std::string whole = join(value.items, "");
  if (!first || !length || (!value.is_list && !is_known(whole)))
    return {{unknown(part, "is a part of a value that is not known")}};
  if (part.text == "@") value.items.insert(value.items.begin(), state_.text("0"));
  const std::int64_t size = value.is_list ? std::ssize(value.items) : std::ssize(whole);
  const std::int64_t start = std::clamp<std::int64_t>(*first < 0 ? size + *first : *first, 0, size);
  const std::int64_t end =
      *length < 0 ? std::max(size + *length, start) : start + std::min(*length, size - start);
  if (!value.is_list) return {{whole.substr(start, end - start)}};
  return {{value.items.begin() + start, value.items.begin() + end}, true};
}

std::string Expander::edited(const Part& part, const std::string& value) {
  const std::string& operation = part.operation;
  const std::string wanted = pattern(part.operands[0]);
  if (!is_known(value) || !is_known(wanted))
    return unknown(part, "is made from a value that is not known");
  if (operation == "^^") return upper_case(value);
  if (operation == ",,") return lower_case(value);
  if (operation == "other" || value.size() > longest_edited_value ||
      wanted.size() > longest_edited_value)
    return unknown(part, "is an expansion that archreg does not follow");
  const std::size_t tries = value.size() * (operation[0] == '/' ? value.size() : 1);
  const std::size_t each_try = contains(wanted, "*") ? value.size() * wanted.size() : 0;
  context_.survey.spend(tries * (64 + each_try) / 4096, context_.origin.at(line_));
  if (operation[0] != '/') return without_end(value, operation, wanted);
  return replaced(value, operation, wanted, part.operands.size() > 1 ? text(part.operands[1]) : "");
}

void Expander::add_parameter(const Part& part, Fields& fields) {
  Value value = value_of(part);
  if (part.prefix == '#') {
    const std::string whole = join(value.items, "");
    return fields.add(!is_known(whole)
                          ? unknown(part, "is the size of what is not known")
                          : std::to_string(value.is_list ? value.items.size() : whole.size()),
                      part.is_quoted);
  }
  if (contains_any(part.operation, {"-", "=", "?", "+"})) {
    if (add_substitute(part, value, fields)) return;
  } else if (part.operation == ":") {
    value = sliced(part, std::move(value));
  } else if (!part.operation.empty()) {
    for (std::string& item : value.items) item = edited(part, item);
  }
  const bool is_starred =
      part.text == "*" || (!part.index.empty() && part.index[0].literal() == "*");
  if (!value.is_list || (is_starred && part.is_quoted)) {
    const std::string glue =
        state_.separators().substr(0, is_known(state_.separators()) ? 1 : std::string::npos);
    return fields.add_expanded(join(value.items, glue), part.is_quoted);
  }
  for (const std::string& item : value.items) {
    if (&item != value.items.data()) fields.end_word();
    fields.add_expanded(item, part.is_quoted);
  }
}

}  // namespace archreg::shell
