#include "cli/model_checks.hpp"

#include <fmt/format.h>

#include "check/memory.hpp"
#include "check/model_checker.hpp"
#include "check/names.hpp"
#include "check/warm_engines.hpp"
#include "cli/daemon_checks.hpp"
#include "cli/model_operand.hpp"
#include "cli/signal_stop.hpp"
#include "cli/text/progress_line.hpp"
#include "model/hub/fetcher.hpp"
#include "model/skeleton_archive.hpp"
#include "support/files.hpp"
#include "support/output_file.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

// Skeletons are held in memory, so a long list is taken a part at a time.
constexpr std::size_t models_in_batch = 24;
constexpr unsigned most_parallel_models = 4;

// archreg finds a model from a file in its folder, or a GGUF from its folder. Engines do not.
void refuse_indirect_model(const std::string& name, const Model& model) {
  const bool is_gguf = model.format == "gguf";
  const bool is_direct = exists(name)
                             ? model.path == absolute_path(name) &&
                                   (is_gguf || is_folder(name) || is_skeleton_archive(name))
                             : !is_gguf || contains(name, "://");
  if (is_direct || model.problem) return;
  throw UsageError(
      fmt::format("an engine does not take {} as its model; the launch must name {}", name,
                  is_gguf || is_folder(model.path) ? model.path : parent_folder(model.path)));
}

void save_skeleton(const Candidate& candidate, const std::string& file) {
  if (!candidate.skeleton)
    return print_notice("warning: no skeleton was saved, since the model cannot be read");
  OutputFile(file, outputs::skeleton).write(archive_of(*candidate.skeleton));
}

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
  ModelChecks(const Invocation& call, const Strings& names, const CheckOptions& options)
      : call_(call),
        names_(names),
        options_(options),
        question_{"any", call.line.required_capabilities, call.settings.plugin},
        allowances_(options.is_for_record ? Allowances{} : call.settings.allow),
        asks_daemon_(!call.settings.server.empty()),
        progress_(std::in_place, call.environment) {
    check_question(question_);
    if (asks_daemon_ && options_.reads_values)
      throw UsageError("a daemon is sent no weights; leave out --server or --depth values");
  }

  CheckedModels run() {
    rehearses_ = options_.rehearses && (!asks_daemon_ || can_daemon_rehearse());
    if (!asks_daemon_) warm_up_beside_fetching();
    const std::size_t batch_size =
        std::max<std::size_t>(models_in_batch, asks_daemon_ ? 0 : call_.settings.usable_jobs());
    for (std::size_t first = 0; first < names_.size(); first += batch_size) {
      const std::size_t count = std::min(batch_size, names_.size() - first);
      if (count < names_.size())
        place_ = fmt::format("models {} to {} of {}, ", first + 1, first + count, names_.size());
      std::vector<std::vector<Item>> read(count);
      for_each_in_parallel(count, most_parallel_models, [&](std::size_t index) {
        read[index] = items_of(names_[first + index]);
      });
      std::vector<Item> items;
      for (std::vector<Item>& each : read) std::ranges::move(each, std::back_inserter(items));
      judge(std::move(items));
    }
    progress_.reset();
    if (checker_ && !checker_->cache_warning().empty())
      print_notice("warning: " + checker_->cache_warning());
    if (registry_ && has_fetched_) registry_->tidy_up(/*has_stored=*/true);
    return std::move(checked_);
  }

 private:
  struct Item {
    CheckedModel checked;
    std::optional<Candidate> candidate;
  };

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
      const bool may_be_asked_again = names_.size() > 1 || is_hub_address(names_[0]) ||
                                      (fix_seconds > 0 && !engine.manifest->fixes.empty());
      return may_be_asked_again ? warm_.value().engine_for(engine, setup) : Registry::WarmStart{};
    };
    checker_.emplace(*registry_, plugins_, question_, options_.terms, allowances_,
                     std::move(means));
    checker_->seek_fixes(fix_seconds, options_.launch_lead);
    if (options_.reads_values)
      checker_->read_values([this](const std::string& text) { progress_->show(place_ + text); });
  }

  void warm_up_beside_fetching() {
    if (options_.obstacle || std::ranges::none_of(names_, is_hub_address)) return;
    open_checker();
    const bool may_need_engine = std::ranges::any_of(names_, [](const std::string& name) {
      return is_hub_address(name) && !contains(lower_case(name), "gguf");
    });
    for (const Plugin& plugin : plugins_) {
      if (!rehearses_ || !may_need_engine || !plugin.runtime().describes_on_request) continue;
      try {
        warm_.value().engine_for(plugin, options_.terms.setup());
      } catch (const ScratchError&) {
        return;  // Fetching meets that too, and reports it.
      }
    }
  }

  std::vector<Item> items_of(const std::string& name) {
    if (auto obstacle = options_.obstacle ? options_.obstacle : out_of_reach(name)) {
      const Secrets secrets(call_.environment);
      obstacle->rewrite([&](const std::string& text) { return secrets.masked(text); });
      std::vector<Item> items(1);
      items[0].checked.name = secrets.masked(name);
      items[0].candidate = Candidate{{.path = items[0].checked.name, .problem = obstacle}};
      return items;
    }
    try {
      std::vector<Item> items = is_hub_address(name) ? fetch(name) : std::vector<Item>(1);
      if (!items[0].candidate) {
        // GCC 12 destroys an inner {...} with no type twice if a later member throws.
        items[0] = {CheckedModel{name},
                    read_candidate(name, call_.environment, options_.terms.code,
                                   rehearses_ || !options_.skeleton_file.empty())};
      }
      if (items.size() > 1 && !options_.skeleton_file.empty())
        throw UsageError("--save-skeleton takes one model; add :QUANT to " + name);
      for (Item& item : items) {
        Candidate& candidate = item.candidate.value();
        if (options_.needs_exact_model) refuse_indirect_model(name, candidate.model);
        if (!options_.skeleton_file.empty()) save_skeleton(candidate, options_.skeleton_file);
        if (!rehearses_) candidate.skeleton.reset();
      }
      return items;
    } catch (const Error& error) {
      const Secrets secrets(call_.environment);
      const bool is_usage = dynamic_cast<const UsageError*>(&error) != nullptr;
      return {{{secrets.masked(name),
                {{"schema", json_schema}, {"error", secrets.masked(error.what())}},
                is_usage ? exit_usage : exit_trouble}}};
    }
  }

  std::vector<Item> fetch(const std::string& name) {
    const HubReference reference = parse_hub_reference(name, call_.environment);
    const auto show = [&](const std::string& step) {
      progress_->show(fmt::format("{}reading {}: {}", place_, reference.root(), step));
    };
    show("its list of files");
    has_fetched_ = true;
    std::vector<HubModel> models =
        HubFetcher(call_.settings, Installation::of_this_program(), call_.environment)
            .fetch(reference, options_.terms.code, show);
    std::ranges::stable_sort(models, {},
                             [](const HubModel& each) { return each.candidate.model.size_bytes; });
    std::vector<Item> items;
    items.reserve(models.size());
    for (HubModel& model : models) {
      // An address may hold a password.
      const bool is_as_given =
          models.size() == 1 && Secrets(call_.environment).masked(name) == name;
      items.push_back({{is_as_given ? name : model.reference.text()}, std::move(model.candidate)});
    }
    return items;
  }

  std::vector<Json> answers_on(std::vector<Candidate> candidates, const Strings& names) {
    const auto is_settled = [](const Candidate& each) {
      return each.model.problem && !each.skeleton;
    };
    if (asks_daemon_ || std::ranges::all_of(candidates, is_settled)) {
      progress_.emplace(call_.environment);  // The daemon's progress has a line of its own.
      return answers_of_daemon(call_, options_, allowances_, candidates, names);
    }
    open_checker();
    if (!options_.rehearses) return checker_.value().check_names(candidates);
    std::vector<Json> answers;
    if (!options_.reads_values) signal_stop_.begin();  // That reading cannot be told to stop.
    for (ModelChecker::Checked& each : checker_.value().check(std::move(candidates), names))
      answers.push_back(std::move(each.json));
    signal_stop_.end();
    return answers;
  }

  void judge(std::vector<Item> items) {
    std::vector<Candidate> candidates;
    Strings names;
    for (Item& item : items) {
      if (!item.candidate) continue;
      candidates.push_back(std::move(*item.candidate));
      names.push_back(item.checked.name);
    }
    std::vector<Json> verdicts = answers_on(std::move(candidates), names);
    auto next = verdicts.begin();
    for (Item& item : items) {
      CheckedModel& checked = checked_.emplace_back(std::move(item.checked));
      if (!item.candidate) continue;
      checked.answer = std::move(*next++);
      checked.exit_code = exit_code_of(checked);
      const Json size = member(member(checked.answer, "model"), "size_bytes");
      if (options_.rehearses && size.is_number())
        checked.answer["fits"] = whether_it_fits(checked.answer, size, options_.terms);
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
  const Strings& names_;
  const CheckOptions& options_;
  Question question_;
  Allowances allowances_;
  bool asks_daemon_;
  bool rehearses_ = false;
  std::optional<ProgressLine> progress_;
  std::string place_;  // Which part of a long list is in hand.
  std::atomic<bool> has_fetched_ = false;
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
  return ModelChecks(call, names, options).run();
}

}  // namespace archreg
