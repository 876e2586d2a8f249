#include "check/search/blamed_parts.hpp"
#include "check/search/differences.hpp"
#include "check/search/moves.hpp"
#include "check/search/spelling.hpp"

namespace archreg {
namespace {

// Any other lies in the files or the host, and only the adapter can know of a change that helps.
bool may_lie_in_launch(const Diagnosis& fault) {
  if (fault.facts.contains("part") && fault.cause != Cause::invalid_argument) return false;
  return fault.cause == Cause::invalid_argument || fault.cause == Cause::unsupported_feature ||
         fault.cause == Cause::environment;
}

bool names_file(const std::string& value) {
  const std::string ending = value.substr(std::min(value.rfind('.'), value.size()));
  const bool has_extension = ending.size() > 2 && ending.size() <= 12 &&
                             std::ranges::all_of(ending.substr(1), [](unsigned char each) {
                               return std::islower(each) != 0;
                             });
  return !value.starts_with('{') && (has_extension || contains(value, "/"));
}

bool sounds_like_guard(const std::string& flag) {
  return contains_any(lower_case(flag), {"key", "cert", "ssl", "tls", "auth", "secret", "passw"});
}

class ArgumentMoves {
 public:
  ArgumentMoves(const Position& position, const SearchGround& ground)
      : draft_(position.draft), trial_(position.trial), fault_(*trial_.fault()), ground_(ground) {}

  Moves all() && {
    const BlamedParts blamed =
        may_lie_in_launch(fault_) ? blamed_parts(draft_, fault_, ground_) : BlamedParts{};
    for (const std::size_t index : blamed.arguments) respell(index, blamed.are_culprits);
    for (const std::string& name : blamed.variables) respell_variable(name);
    for (Draft& each : proposed_drafts(draft_, trial_)) add(std::move(each));
    if (blamed.are_culprits) {
      for (const std::size_t index : blamed.arguments) choose_other_value(index);
    }
    for (const std::size_t index : blamed.arguments) leave_out(index);
    for (const std::string& name : blamed.variables) add_change({"!" + name});
    if (may_lie_in_launch(fault_) && !blamed.are_culprits) experiment();
    for (const std::string& change : trial_.rehearsal.leads.resorts) add_change(split(change, " "));
    return std::move(moves_);
  }

 private:
  void add(Draft draft) { moves_.push_back({Move::Kind::repair, std::move(draft)}); }

  void add_change(const Strings& change) {
    Draft next = draft_;
    next.apply(change);
    add(std::move(next));
  }

  Draft without(std::size_t index) const {
    Draft next = draft_;
    next.arguments.erase(next.arguments.begin() + static_cast<long>(index));
    return next;
  }

  // These take the place of that argument, as if it had been typed so.
  Draft with(std::size_t index, std::vector<Argument> arguments) const {
    Draft next = without(index);
    for (Argument& each : arguments) {
      // An engine may read 128k as 128, and start.
      if (is_context(each) && each.values.size() == 1)
        each.values[0] = as_whole_number(each.values[0]).value_or(each.values[0]);
    }
    next.arguments.insert(next.arguments.begin() + static_cast<long>(index), arguments.begin(),
                          arguments.end());
    return next;
  }

  void put(std::size_t index, Argument argument) { add(with(index, {std::move(argument)})); }

  bool is_context(const Argument& argument) const {
    const Strings& names = ground_.guide.context;
    return !names.empty() &&
           ground_.options.name_of(argument.flag) == ground_.options.name_of(names[0]);
  }

  bool is_unknown(const Argument& argument) const {
    return ground_.options.find(argument.flag) == nullptr;
  }

  void respell(std::size_t index, bool is_culprit) {
    Argument argument = draft_.arguments[index];
    const EngineOption* option = ground_.options.find(argument.flag);
    // Where the engine names the flag alone, it has understood the "=".
    const bool was_understood = argument.is_joined && !contains(fault_.culprit, "=") &&
                                option != nullptr && option->takes(argument.values.size());
    if (const auto words = in_proper_words(argument, ground_.options); words && !was_understood) {
      if (words->empty()) return add(without(index));
      argument.flag = words->front();
      argument.values = {words->begin() + 1, words->end()};
      argument.is_joined = false;
      return put(index, std::move(argument));
    }
    if (is_culprit && is_unknown(argument) && rename(index)) return;
    if (const std::string name = ground_.options.name_of(argument.flag);
        fault_.culprit == argument.flag && contains(argument.flag, "_") && name != argument.flag) {
      put(index,
          {name, argument.values, argument.is_joined, argument.origin, argument.is_as_meant});
    }
    if (argument.values.size() != 1 || fault_.cause == Cause::unsupported_feature) return;
    const EngineOption any_value;
    for (const std::string& value :
         other_spellings(argument.flag, argument.values[0], option != nullptr ? option : &any_value,
                         ground_.guide)) {
      argument.values = {value};
      put(index, argument);
    }
  }

  // Gives false if it may be a flag that the engine has after all.
  bool rename(std::size_t index) {
    Argument argument = draft_.arguments[index];
    // The adapter has a translation that depends on the value, or on the model.
    for (const std::string& change : trial_.rehearsal.leads.tries) {
      const std::string removal = "!" + replace_all(argument.flag, "_", "-") + " ";
      if (change.starts_with(removal)) translate(index, split(change.substr(removal.size()), " "));
    }
    const auto& renamed = ground_.guide.renamed;
    if (const auto row = renamed.find(replace_all(argument.flag, "_", "-")); row != renamed.end()) {
      for (const std::string& change : row->second) translate(index, split(change, " "));
      return true;
    }
    const std::string name = ground_.options.name_of(argument.flag);
    const bool is_shortened = ground_.options.find(name) != nullptr;
    for (const std::string& flag :
         is_shortened ? Strings{name} : near_flags(argument, ground_.options)) {
      argument.flag = flag;
      put(index, argument);
    }
    return ground_.options.were_reported();
  }

  // The change is taken apart first, so that the user's value is never read as a part of it.
  void translate(std::size_t index, const Strings& change) {
    const Argument& old = draft_.arguments[index];
    const std::string value = join(old.values, " ");
    Strings settings;
    Strings others;
    for (const std::string& word : change) {
      if (word.starts_with('!') || sets_variable(word)) {
        others.push_back(replace_all(word, "$VALUE", value));
      } else {
        settings.push_back(word);
      }
    }
    std::vector<Argument> arguments = parse_arguments(settings, ground_.options);
    for (Argument& each : arguments) {
      if (ground_.options.were_reported() && is_unknown(each)) return;
      const bool takes_all = each.values == Strings{"$VALUE"};
      for (std::string& word : each.values) word = replace_all(word, "$VALUE", value);
      if (takes_all) each.values = old.values;
      each.is_as_meant = old.is_as_meant;
    }
    if (!arguments.empty()) arguments[0].origin = old.origin;
    Draft next = with(index, std::move(arguments));
    next.apply(others);
    add(std::move(next));
  }

  void respell_variable(const std::string& name) {
    if (fault_.cause == Cause::unsupported_feature) return;
    const std::string value = draft_.variable(name).value_or("");
    for (const std::string& other : other_spellings(name, value, nullptr, ground_.guide))
      add_change({name + "=" + other});
  }

  void choose_other_value(std::size_t index) {
    constexpr std::size_t most_values = 3;
    Argument argument = draft_.arguments[index];
    const EngineOption* option = ground_.options.find(ground_.options.name_of(argument.flag));
    if (option == nullptr || argument.values.empty()) return;
    if (argument.values.size() > option->most_values) {
      argument.values.resize(option->most_values);
      return put(index, std::move(argument));
    }
    argument.is_as_meant = false;
    Strings values = near_choices(argument.values[0], option->choices);
    const Strings& context = ground_.guide.context;
    const auto longest = trial_.rehearsal.memory.model_context_length;
    if (is_context(argument)) {
      const bool is_within = longest && draft_.number(context).value_or(UINT64_MAX) <= *longest;
      if (longest && !is_within) values = {std::to_string(*longest)};
    } else {
      // The adapter's list reads "a, b or c".
      for (const std::string& each :
           split(replace_all(text_of(fault_.facts, "values"), " or ", ","), ",")) {
        if (values.size() < most_values && !contains(trim(each), " "))
          values.emplace_back(trim(each));
      }
    }
    for (const std::string& value : values) {
      argument.values = {value};
      put(index, argument);
    }
  }

  // A slip in a guard's name is no reason to do without the guard, nor a wrong path without the
  // file.
  bool may_go(const Argument& argument) const {
    const auto row = ground_.guide.renamed.find(replace_all(argument.flag, "_", "-"));
    const bool is_obsolete =
        is_unknown(argument) && row != ground_.guide.renamed.end() && row->second.empty();
    if (is_obsolete) return true;
    if (std::ranges::any_of(argument.values, names_file) ||
        (is_unknown(argument) && sounds_like_guard(argument.flag)))
      return false;
    Strings names = is_unknown(argument) ? near_flags(argument, ground_.options) : Strings{};
    names.push_back(ground_.options.name_of(argument.flag));
    return std::ranges::none_of(names, [&](const std::string& name) {
      return is_kept(ground_.options.name_of(name), ground_.guide);
    });
  }

  void leave_out(std::size_t index) {
    if (may_go(draft_.arguments[index])) add(without(index));
  }

  // One rehearsal with none of them spares one for each, where the model itself is at fault.
  void experiment() {
    Draft bare = draft_;
    std::erase_if(bare.arguments, [&](const Argument& each) { return may_go(each); });
    if (bare.arguments.size() + 1 < draft_.arguments.size())
      moves_.push_back({Move::Kind::experiment, std::move(bare)});
    for (std::size_t index = 0; index < draft_.arguments.size(); ++index) leave_out(index);
  }

  const Draft& draft_;
  const Trial& trial_;
  const Diagnosis& fault_;
  const SearchGround& ground_;
  Moves moves_;
};

}  // namespace

std::vector<Draft> proposed_drafts(const Draft& draft, const Trial& trial) {
  const Leads& leads = trial.rehearsal.leads;
  // No saving makes the queues in /dev/shm smaller.
  const bool may_save =
      trial.lacks_memory() && text_of(trial.fault()->facts, "shortage") != "shared_memory";
  Strings changes = may_save ? leads.savings : Strings{};
  changes.insert(changes.end(), leads.tries.begin(), leads.tries.end());
  if (const Diagnosis* fault = trial.fault())
    changes.insert(changes.end(), fault->tries.begin(), fault->tries.end());
  std::vector<Draft> drafts(changes.size(), draft);
  for (std::size_t index = 0; index < changes.size(); ++index)
    drafts[index].apply(split(changes[index], " "));
  return drafts;
}

Moves argument_moves(const Position& position, const SearchGround& ground) {
  return ArgumentMoves(position, ground).all();
}

}  // namespace archreg
