#include "inspector/inspection_builder.hpp"

#include <fmt/format.h>

#include <utility>

#include "diagnosis/diagnose.hpp"
#include "inspector/investigator.hpp"
#include "inspector/rehearsal_builder.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {
using Outcome = Inspection::Outcome;
using Health = Exchange::Health;

Diagnosis removed(const std::string& name, const Removal& removal, const Plugin& plugin) {
  Diagnosis diagnosis{.cause = Cause::removed, .culprit = name};
  if (removal.plugin.empty()) {
    diagnosis.summary =
        fmt::format("{} had {} until version {}.", plugin.kind, name, removal.last_version);
    diagnosis.remedy =
        fmt::format("Use {} {} or older, or another engine.", plugin.kind, removal.last_version);
    diagnosis.facts["last_version"] = removal.last_version;
  } else {
    diagnosis.summary = fmt::format("{} has moved {} to a plugin.", plugin.kind, name);
    diagnosis.remedy = fmt::format("Install the plugin at {}.", removal.plugin);
    diagnosis.facts["moved_to"] = removal.plugin;
  }
  return diagnosis;
}

Diagnosis lost_supervisor(const Plugin& plugin) {
  return {
      .cause = Cause::unknown,
      .summary = "archreg's supervisor died or stalled twice while inspecting " + plugin.path + ".",
      .remedy =
          "Find out what signals archreg-supervisor: the code that it inspects, or something "
          "outside."};
}

Diagnosis undeclared_names(const Plugin& plugin, const Strings& undeclared) {
  return {.cause = Cause::plugin_error,
          .culprit = plugin.path,
          .summary = fmt::format("{} provides {}, which its ELF note leaves out, so that would be "
                                 "called unsupported if the plugin broke.",
                                 plugin.path, undeclared[0]),
          .remedy = "Use ARCHREG_DECLARE_ARCHITECTURE for every name, or for none.",
          .facts = {{"undeclared", undeclared}},
          .is_warning = true,
          .phase = Phase::describe};
}

class InspectionBuilder {
 public:
  InspectionBuilder(const Plugin& plugin, Requests requests, const InspectionContext& context)
      : plugin_(plugin),
        runtime_(plugin.runtime()),
        context_(context),
        rehearsal_count_(std::ranges::count_if(requests, is_rehearsal)),
        requests_(runtime_.describes_on_request || rehearsal_count_ > 0 ? std::move(requests)
                                                                        : Requests{}),
        plan_(runtime_.plan(plugin, context)),
        investigator_(plugin, plan_, context) {}

  Inspection build() {
    for (const std::string& name : plan_.declared_names) result_.architectures[name];
    result_.has_every_name = !plan_.declared_names.empty();
    result_.formats = plugin_.declared_formats();
    if (plan_.defect) {
      result_.diagnosis =
          diagnose({.subject = plugin_.path, .bad_subject = plan_.defect}, context_.secrets);
    } else if (auto replies = choose_runner()->ask(requests_)) {
      take(*replies);
    } else {
      result_.diagnosis = lost_supervisor(plugin_);
    }
    // Asking once more would give no more than this inspection did.
    for (const Request& request : requests_) {
      if (const auto* rehearsal = std::get_if<Rehearse>(&request)) {
        investigator_.note_inputs(*rehearsal);
      } else if (result_.find(request) != nullptr) {
        result_[request].is_inspected = true;
      }
    }
    result_.dependencies = investigator_.dependencies();
    return std::move(result_);
  }

 private:
  std::unique_ptr<Runner> choose_runner() const {
    const bool is_one_question =
        rehearsal_count_ > 0 ? rehearsal_count_ == 1 : requests_.size() == 1;
    if (context_.warm != nullptr || (runtime_.describes_on_request && !is_one_question)) {
      return std::make_unique<ForkingRunner>(plugin_, context_);
    }
    return std::make_unique<OneShotRunner>(plugin_, context_);
  }

  void note(const WorkerRun& run) {
    investigator_.note_inputs(run);
    result_.longest_wait = std::max(result_.longest_wait, run.observation.longest_wait);
    result_.peak_memory = std::max(result_.peak_memory, run.observation.worker.peak_memory);
  }

  void take(Replies& replies) {
    Exchange& listing = replies.listing;
    const WorkerRun& run = *listing.run;
    if (run.observation.exec_error != 0) return take_failure_to_start(run.observation.exec_error);
    note(run);
    if (!plugin_.is_engine()) result_.formats = run.transcript.formats;
    result_.version = run.transcript.version;
    result_.can_rehearse = run.transcript.can_rehearse;
    if (is_users_program() && listing.phases().last == Phase::start &&
        listing.ending().is_clean()) {
      listing.reply =
          Failed{Malformed{"it ended without a word, so it may not be a " + runtime_.subject_noun}};
    }

    if (listing.health() == Health::broken) return take_whole_failure(listing);
    if (const auto* listed = std::get_if<Listed>(&listing.reply)) {
      take_list(*listed);
      take_others(replies);
      if (listing.health() == Health::sound) return;
      result_.diagnosis = investigator_.investigate(listing, {}).diagnosis;
      result_.diagnosis->is_warning = true;
      return;
    }
    result_.diagnosis = investigator_.first_impression(listing);
    if (std::holds_alternative<Declined>(listing.reply)) {
      result_.outcome = Outcome::declined;
    } else if (plan_.declared_names.empty()) {
      // A library that declares architectures was meant to be a plugin, and stays broken.
      result_.outcome = Outcome::not_a_plugin;
      result_.diagnosis->is_warning = true;
    }
  }

  bool is_users_program() const { return plan_.program == plugin_.path; }

  void take_failure_to_start(int code) {
    if (!is_users_program() || code == EAGAIN || code == ENOMEM) {
      throw_system_error("cannot start " + plan_.program, code);
    }
    result_.diagnosis = {
        .cause = Cause::invalid_binary,
        .culprit = plugin_.path,
        .summary =
            is_folder(plugin_.path)
                ? fmt::format("The folder {} holds no {}.", plugin_.path, runtime_.subject_noun)
                : fmt::format("{} cannot be started: {}.", plugin_.path, error_text(code)),
        .remedy = fmt::format("Name the {} that {} is installed for.", runtime_.subject_noun,
                              plugin_.kind),
        .phase = Phase::start};
  }

  void take_whole_failure(const Exchange& listing) {
    // An ordinary inspection follows, and makes the experiments.
    if (rehearsal_count_ > 0 || context_.warm != nullptr) {
      result_.diagnosis = investigator_.first_impression(listing);
      return;
    }
    for (const std::string& name : listing.run->transcript.listed.names)
      result_.architectures[name];
    auto [diagnosis, run_if_fixed] =
        investigator_.investigate(listing, requests_.size() == 1 ? requests_ : Requests{});
    result_.diagnosis = std::move(diagnosis);
    if (!run_if_fixed) return;
    // What each would be capable of is found out when it is asked for.
    for (const std::string& name : run_if_fixed->transcript.listed.names) {
      result_.architectures[name].is_inspected = !runtime_.describes_on_request;
    }
    for (const auto& [request, reply] : run_if_fixed->transcript.replies) {
      if (const auto* described = std::get_if<Described>(&reply)) {
        note_if_fixed(entry_for(request), *described);
      }
    }
  }

  static void note_if_fixed(Architecture& architecture, const Described& described) {
    architecture.capabilities_if_fixed = described.capabilities;
    architecture.description = {.unconverted = described.unconverted, .serving = described.serving};
  }

  void take_list(const Listed& listed) {
    Strings undeclared;
    Architectures declared = std::exchange(result_.architectures, {});
    for (const std::string& name : listed.names) {
      if (!declared.empty() && !declared.contains(name)) undeclared.push_back(name);
      result_.architectures[name].is_inspected = false;
    }
    if (!undeclared.empty()) result_.diagnosis = undeclared_names(plugin_, undeclared);
    result_.outcome = Outcome::described;
    result_.unlisted = listed.unlisted;
    result_.has_every_name = listed.doubts.empty();
    if (listed.doubts.empty()) return;
    result_.doubt = investigator_.explain_reply(Failed{listed.doubts[0]}, Phase::load);
    result_.doubt->summary =
        fmt::format("A plugin of {}'s, which might provide it, does not import. {}", plugin_.kind,
                    result_.doubt->summary);
  }

  void take_others(const Replies& replies) {
    const WorkerRun* noted = replies.listing.run.get();
    for (const Exchange& exchange : replies.others) {
      if (std::exchange(noted, exchange.run.get()) != exchange.run.get()) note(*exchange.run);
      if (std::holds_alternative<List>(exchange.request)) continue;
      if (is_rehearsal(exchange.request)) {
        take_rehearsal(exchange, *replies.listing.run);
      } else if (exchange.health() != Health::broken) {
        take_reply(exchange);
      } else if (rehearsal_count_ > 0) {
        // The rehearsal or its confinement may be why, so an ordinary inspection asks again.
        entry_for(exchange.request).failure = investigator_.first_impression(exchange);
      } else if (!runtime_.describes_on_request) {
        entry_for(exchange.request).failure = diagnose({.subject = plugin_.path,
                                                        .reply = exchange.reply,
                                                        .phases = {Phase::exit, Phase::describe}},
                                                       context_.secrets);
      } else {
        take_failure(exchange, *replies.listing.run);
      }
    }
  }

  void take_rehearsal(const Exchange& exchange, const WorkerRun& parent) {
    const bool needs_confirming = exchange.health() == Health::broken &&
                                  ForkingRunner::could_come_from_forking(exchange, parent);
    result_.rehearsals[std::get<Rehearse>(exchange.request).key] = build_rehearsal(
        needs_confirming ? ask_afresh(exchange) : exchange, plugin_, investigator_, context_);
  }

  // Gives the entry for a request that has now been answered.
  Architecture& entry_for(const Request& request) {
    const bool is_listed = result_.find(request) != nullptr && result_[request].is_listed;
    return result_[request] = {.is_listed = is_listed};
  }

  void take_reply(const Exchange& exchange) {
    if (const auto* described = std::get_if<Described>(&exchange.reply)) {
      entry_for(exchange.request).description = *described;
      return;
    }
    if (std::holds_alternative<Declined>(exchange.reply)) {
      entry_for(exchange.request).failure = investigator_.first_impression(exchange);
      return;
    }
    // Names that are only guesses must not pile up.
    if (result_.find(exchange.request) == nullptr &&
        !result_.might_serve_unlisted(exchange.request)) {
      return;
    }
    Architecture& architecture = entry_for(exchange.request);
    architecture.is_provided = false;
    const auto* absence = std::get_if<NotProvided>(&exchange.reply);
    if (absence != nullptr && absence->removal) {
      const auto* asked = std::get_if<Describe>(&exchange.request);
      architecture.failure = removed(
          asked != nullptr ? asked->name : std::get<ResolveType>(exchange.request).model_type,
          *absence->removal, plugin_);
    }
  }

  // Failures that look alike are confirmed and investigated only once.
  void take_failure(const Exchange& failure, const WorkerRun& parent) {
    const Diagnosis likeness = investigator_.first_impression(failure);
    std::optional<Diagnosis>& known =
        investigated_[{likeness.cause, likeness.culprit + likeness.summary}];
    if (known) {
      entry_for(failure.request).failure = known->proven ? *known : likeness;
      return;
    }
    const Exchange confirmed =
        ForkingRunner::could_come_from_forking(failure, parent) ? ask_afresh(failure) : failure;
    if (confirmed.health() != Health::broken) return take_reply(confirmed);

    auto [diagnosis, run_if_fixed] = investigator_.investigate(confirmed, {failure.request});
    if (confirmed.fails_like(failure)) known = diagnosis;
    Architecture& architecture = entry_for(failure.request);
    architecture.failure = std::move(diagnosis);
    if (!run_if_fixed) return;
    const Reply reply = run_if_fixed->transcript.reply_to(failure.request);
    if (const auto* described = std::get_if<Described>(&reply))
      note_if_fixed(architecture, *described);
  }

  Exchange ask_afresh(const Exchange& failure) {
    const auto fresh = OneShotRunner(plugin_, context_).ask({failure.request});
    if (!fresh) return failure;
    note(*fresh->listing.run);
    return {fresh->listing.run, failure.request};
  }

  const Plugin& plugin_;
  const Runtime& runtime_;
  const InspectionContext& context_;
  long rehearsal_count_;
  Requests requests_;
  WorkerPlan plan_;
  Investigator investigator_;
  std::map<std::pair<Cause, std::string>, std::optional<Diagnosis>> investigated_;
  Inspection result_;
};

}  // namespace

Inspection build_inspection(const Plugin& plugin, const Requests& requests,
                            const InspectionContext& context) {
  return InspectionBuilder(plugin, requests, context).build();
}

}  // namespace archreg
