#include "cli/model_checks.hpp"

#include <fmt/format.h>

#include "check/memory.hpp"
#include "check/model_checker.hpp"
#include "check/names.hpp"
#include "check/warm_engines.hpp"
#include "cli/daemon_checks.hpp"
#include "cli/model_operand.hpp"
#include "cli/model_reader.hpp"
#include "cli/signal_stop.hpp"
#include "cli/text/progress_line.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

// Skeletons are held in memory, so a long list is taken a part at a time.
constexpr std::size_t models_in_batch = 24;
constexpr unsigned most_parallel_models = 4;

bool has_warning(const Json& holder) {
  return member(member(holder, "diagnosis"), "severity") == "warning" ||
         !member(member(holder, "rehearsal"), "warnings").empty();
}

// The memory stage decides. An engine without one has its figures, and without those a file's size
// can only show that it does not fit.
Json whether_it_fits(const Json& verdict, std::uint64_t size, const RehearsalTerms& terms) {
  const Json result = member(verdict, "results").empty() ? Json() : verdict["results"][0];
  const Json& rehearsal = member(result, "rehearsal");
  const Json& stages = member(rehearsal, "stages");
  const auto is_too_large = [](const Json& diagnosis) {
    return member(diagnosis, "cause") == "too_large";
  };
  if (is_too_large(member(result, "diagnosis")) ||
      std::ranges::any_of(member(rehearsal, "warnings"), is_too_large))
    return false;
  if (stages.contains("memory")) return stages["memory"] == "passed" ? Json(true) : Json();
  if (!member(rehearsal, "memory").contains("weights_bytes") || member(stages, "build") != "passed")
    return size > memory_budget(terms) ? Json(false) : Json();
  return member(result, "verdict") == "refused" ? Json() : Json(true);
}

class ModelChecks {
 public:
  ModelChecks(const Invocation& call, const ModelOrders& orders)
      : call_(call),
        orders_(orders),
        options_(orders.at(0).options),
        question_{"any", call.line.required_capabilities, call.settings.plugin},
        allowances_(options_.is_for_record ? Allowances{} : call.settings.allow),
        asks_daemon_(!call.settings.server.empty()),
        progress_(std::in_place, call.environment),
        reader_(call, [this](const std::string& text) { progress_->show(place_ + text); }) {
    check_question(question_);
    if (asks_daemon_ && options_.reads_values)
      throw UsageError("a daemon is sent no weights; leave out --server or --depth values");
  }

  CheckedModels run() {
    rehearses_ = options_.rehearses && (!asks_daemon_ || can_daemon_rehearse());
    if (!asks_daemon_) warm_up_beside_fetching();
    std::map<std::string, std::size_t> last_order_of;
    for (std::size_t index = 0; index < orders_.size(); ++index)
      last_order_of[orders_[index].name] = index;
    for (std::size_t first = 0, count = 0; first < orders_.size(); first += count) {
      count = size_of_batch_at(first);
      if (count < orders_.size())
        place_ = fmt::format("models {} to {} of {}, ", first + 1, first + count, orders_.size());
      std::vector<std::vector<ModelReader::Item>> read(count);
      for_each_in_parallel(count, most_parallel_models, [&](std::size_t index) {
        const ModelOrder& order = orders_[first + index];
        read[index] = reader_.read(order.name, order.options, rehearses_);
      });
      std::vector<Item> items;
      for (std::size_t index = 0; index < count; ++index) {
        for (ModelReader::Item& item : read[index]) {
          item.checked.order = first + index;
          items.push_back(std::move(item));
        }
      }
      judge(std::move(items));
      Strings still_to_come;
      for (const auto& [name, last] : last_order_of) {
        if (last >= first + count) still_to_come.push_back(name);
      }
      reader_.keep_only(still_to_come);
    }
    progress_.reset();
    if (checker_ && !checker_->cache_warning().empty())
      print_notice("warning: " + checker_->cache_warning());
    if (registry_ && reader_.has_fetched()) registry_->tidy_up(/*has_stored=*/true);
    return std::move(checked_);
  }

 private:
  using Item = ModelReader::Item;

  // A daemon, and the reading of values, take one set of terms at a time.
  std::size_t size_of_batch_at(std::size_t first) const {
    const std::size_t most =
        std::max<std::size_t>(models_in_batch, asks_daemon_ ? 0 : call_.settings.usable_jobs());
    const bool must_be_alike = asks_daemon_ || options_.reads_values;
    std::size_t count = 1;
    while (count < most && first + count < orders_.size() &&
           (!must_be_alike || orders_[first + count].options.terms == orders_[first].options.terms))
      ++count;
    return count;
  }

  bool can_daemon_rehearse() const {
    if (!daemon_keeps_warm(call_)) return false;
    if (options_.terms.code == ModelCode::trusted)
      throw UsageError("a daemon runs no model's code; leave out --server or --trust-remote-code");
    if (options_.sets_variables)
      throw UsageError(
          "a daemon's engines have their own variables; leave out --server or the launch's "
          "NAME=VALUE");
    return true;
  }

  void open_checker() {
    if (checker_) return;
    registry_ = call_.open_registry();
    plugins_ = registry_->checked_plugins();
    if (options_.rehearses && !options_.is_for_record)
      plugins_ = plugins_for_check(std::move(plugins_), call_.settings);
    Registry::RehearsalMeans means{
        [this](const Registry::Progress& now) { progress_->show(place_ + now.text()); },
        signal_stop_.token()};
    const double fix_seconds = options_.is_for_record ? 0 : call_.settings.fix_seconds();
    warm_.emplace(*registry_);
    means.find_warm = [this, fix_seconds](const Plugin& engine, const Rehearse& setup) {
      const bool may_be_asked_again = orders_.size() > 1 || waits_for_hub_ ||
                                      (fix_seconds > 0 && !engine.manifest->fixes.empty());
      return may_be_asked_again ? warm_.value().engine_for(engine, setup) : Registry::WarmStart{};
    };
    checker_.emplace(*registry_, plugins_, question_, options_.terms, allowances_,
                     std::move(means));
    checker_->seek_fixes(fix_seconds);
    if (options_.reads_values)
      checker_->read_values([this](const std::string& text) { progress_->show(place_ + text); });
  }

  void warm_up_beside_fetching() {
    const auto needs_hub = [&](const ModelOrder& order) {
      return reader_.needs_hub(order.name, order.options);
    };
    waits_for_hub_ = std::ranges::any_of(orders_, needs_hub);
    if (!waits_for_hub_) return;
    open_checker();
    const auto first = std::ranges::find_if(orders_, [&](const ModelOrder& order) {
      return !contains(lower_case(order.name), "gguf") && needs_hub(order);
    });
    if (!rehearses_ || first == orders_.end()) return;
    for (const Plugin& plugin : plugins_) {
      if (!plugin.runtime().describes_on_request) continue;
      try {
        warm_.value().engine_for(plugin, first->options.terms.setup());
      } catch (const ScratchError&) {
        return;  // Fetching meets that too, and reports it.
      }
    }
  }

  std::vector<Json> answers_on(std::vector<Item>& items) {
    std::vector<Candidate> candidates;
    Strings names;
    std::vector<ModelChecker::OwnTerms> terms;
    for (Item& item : items) {
      if (!item.candidate) continue;
      const CheckOptions& own = orders_[item.checked.order].options;
      candidates.push_back(std::move(*item.candidate));
      names.push_back(item.checked.name);
      terms.push_back({own.terms, own.launch_lead, std::move(item.companions)});
    }
    const auto is_settled = [](const Candidate& each) {
      return each.model.problem && !each.skeleton;
    };
    if (asks_daemon_ || std::ranges::all_of(candidates, is_settled)) {
      progress_.emplace(call_.environment);  // The daemon's progress has a line of its own.
      return answers_of_daemon(call_, orders_[items.at(0).checked.order].options, allowances_,
                               candidates, names);
    }
    open_checker();
    if (!options_.rehearses) return checker_.value().check_names(candidates);
    std::vector<Json> answers;
    if (!options_.reads_values) signal_stop_.begin();  // That reading cannot be told to stop.
    for (ModelChecker::Checked& each : checker_.value().check(std::move(candidates), names, terms))
      answers.push_back(std::move(each.json));
    signal_stop_.end();
    return answers;
  }

  void judge(std::vector<Item> items) {
    std::vector<Json> verdicts = answers_on(items);
    auto next = verdicts.begin();
    for (Item& item : items) {
      CheckedModel& checked = checked_.emplace_back(std::move(item.checked));
      if (!item.candidate) continue;
      checked.answer = std::move(*next++);
      checked.exit_code = exit_code_of(checked);
      const Json size = member(member(checked.answer, "model"), "size_bytes");
      if (options_.rehearses && size.is_number())
        checked.answer["fits"] =
            whether_it_fits(checked.answer, size, orders_[checked.order].options.terms);
    }
  }

  int exit_code_of(const CheckedModel& checked) const {
    if (checked.is_error()) return exit_usage;
    const ExitCode code = exit_code_for(checked.answer);
    const bool is_in_doubt = has_warning(checked.answer) ||
                             std::ranges::any_of(member(checked.answer, "results"), has_warning);
    return code == exit_supported && options_.is_strict && is_in_doubt ? exit_failed : code;
  }

  SignalStop signal_stop_;
  const Invocation& call_;
  const ModelOrders& orders_;
  const CheckOptions& options_;  // For what all orders share.
  Question question_;
  Allowances allowances_;
  bool asks_daemon_;
  bool rehearses_ = false;
  bool waits_for_hub_ = false;
  std::optional<ProgressLine> progress_;
  std::string place_;  // Which part of a long list is in hand.
  ModelReader reader_;
  std::unique_ptr<Registry> registry_;
  std::vector<Plugin> plugins_;
  std::optional<WarmEngines> warm_;
  std::optional<ModelChecker> checker_;
  CheckedModels checked_;
};

}  // namespace

Strings named_models(const Invocation& call) {
  Strings names = call.line.operands;
  for (const std::string& file : call.line.check.list_files) {
    std::ranges::move(read_model_list(file, call.environment), std::back_inserter(names));
  }
  return names;
}

CheckedModels check_models(const Invocation& call, const Strings& names,
                           const CheckOptions& options) {
  ModelOrders orders;
  for (const std::string& name : names) orders.push_back({name, options});
  return check_models(call, orders);
}

CheckedModels check_models(const Invocation& call, const ModelOrders& orders) {
  return orders.empty() ? CheckedModels{} : ModelChecks(call, orders).run();
}

}  // namespace archreg
