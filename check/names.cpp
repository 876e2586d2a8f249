#include "check/names.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace archreg {
namespace {

// This is empty for a config that states only its type.
Strings architectures_in(const Model& model) {
  return model.implied_architecture.empty() ? model.architectures
                                            : Strings{model.implied_architecture};
}

bool knows_nothing(const Result& result) {
  return result.status == Status::unsupported && result.architecture == nullptr &&
         !result.diagnosis;
}

Diagnosis needs_remote_code(const Model& model, const std::string& who) {
  const std::string name = model.architectures.empty() ? model.model_type : model.architectures[0];
  Diagnosis diagnosis{
      .cause = Cause::remote_code,
      .culprit = name,
      .summary = fmt::format("{} no code for {}. The model brings its own (auto_map), which "
                             "needs trust_remote_code and was not run.",
                             who, name),
      .remedy =
          "If you trust that code, start the engine with trust_remote_code. Otherwise "
          "use an engine or a version that has the architecture."};
  name_absent_code(model, diagnosis);
  return diagnosis;
}

Diagnosis cannot_look_up_type(const Model& model) {
  return {.cause = Cause::invalid_model,
          .culprit = "architectures",
          .summary =
              "The config has no \"architectures\", and no engine here can look a model up "
              "by its model_type, " +
              model.model_type + ".",
          .remedy = "Add the model's class to the config as \"architectures\".",
          .facts = {{"field", "architectures"}}};
}

std::string format_title(const std::string& format) {
  if (format == "huggingface") return "Hugging Face";
  if (format == "mistral") return "Mistral";
  return format == "gguf" ? "GGUF" : format;
}

Result needs_other_format(const PluginState& state, const Model& model) {
  const Strings& formats = state.inspection->formats;
  Strings titles;
  std::ranges::transform(formats, std::back_inserter(titles), format_title);
  return {.source = &state,
          .diagnosis = Diagnosis{
              .cause = Cause::other_format,
              .culprit = state.plugin.id,
              .summary =
                  fmt::format("{} reads {} models, and this one is in the {} format.",
                              state.plugin.id, join(titles, " and "), format_title(model.format)),
              .remedy = fmt::format("Download or convert the model as {}, and check that.",
                                    titles.front()),
              .facts = {{"formats", formats}}}};
}

class Judge {
 public:
  Judge(const Model& model, Question terms, const Catalog& catalog)
      : model_(model), question_(std::move(terms)), catalog_(catalog) {
    question_.format = model.format;
  }

  Answer judge() {
    for (const Request& request : requests_for(model_)) {
      if (!ask_all(request)) return waiting_;
    }
    // Some engines go by the type when they do not know the class, but not past the model's own
    // code.
    const bool may_go_by_type = model_.format == "huggingface" && !model_.architectures.empty() &&
                                !model_.model_type.empty() && !model_.has_remote_code;
    if (may_go_by_type && !ask_those_that_know_nothing()) return waiting_;
    for (Result& result : answer_.results) {
      const Plugin& plugin = result.source->plugin;
      if (model_.has_remote_code && knows_nothing(result) && plugin.is_engine() &&
          plugin.manifest->runs_model_code) {
        result.status = Status::undetermined;
        result.diagnosis = needs_remote_code(model_, plugin.id + " has");
      }
    }
    conclude();
    return std::move(answer_);
  }

 private:
  Question question_for(const Request& request) const {
    Question question = question_;
    if (const auto* type = std::get_if<ResolveType>(&request)) {
      question.by_type = *type;
      question.architecture = type->model_type;
    } else {
      question.architecture = std::get<Describe>(request).name;
    }
    return question;
  }

  // These two give false if there is no answer yet.
  bool ask_all(const Request& request) {
    const Question question = question_for(request);
    Answer answer = catalog_.answer(question);
    if (answer.waiting_for != nullptr) return wait_for(std::move(answer));
    answer_.plugins_asked = answer.plugins_asked;
    for (const std::string& near : answer.suggestions) add_once(answer_.suggestions, near);
    for (Result& result : answer.results) {
      if (!question.by_type) result.asked_as = question.architecture;
      keep_if_better(std::move(result));
    }
    return true;
  }

  bool ask_those_that_know_nothing() {
    for (Result& result : answer_.results) {
      if (!knows_nothing(result)) continue;
      Question question = question_for(ResolveType{model_.model_type, /*has_unknown_class=*/true});
      question.plugin = result.source->plugin.id;
      Answer answer = catalog_.answer(question);
      if (answer.waiting_for != nullptr) return wait_for(std::move(answer));
      if (answer.results.empty()) continue;
      answer.results[0].asked_as = std::move(result.asked_as);
      result = std::move(answer.results[0]);
    }
    return true;
  }

  bool wait_for(Answer answer) {
    waiting_ = std::move(answer);
    return false;
  }

  void keep_if_better(Result result) {
    const auto earlier = std::ranges::find(answer_.results, result.source, &Result::source);
    if (earlier == answer_.results.end()) {
      answer_.results.push_back(std::move(result));
    } else if (result.status < earlier->status ||
               (knows_nothing(*earlier) && !knows_nothing(result))) {
      *earlier = std::move(result);
    }
  }

  void add_other_formats() {
    constexpr std::size_t most_native = 8;
    std::size_t natives = 0;
    for (const PluginState& state : catalog_.plugins()) {
      const bool is_chosen = question_.plugin.empty() || state.plugin.id == question_.plugin;
      if (!is_chosen || state.inspection->may_read(model_.format)) continue;
      if (state.plugin.is_engine() || (answer_.plugins_asked == 0 && ++natives <= most_native)) {
        answer_.results.push_back(needs_other_format(state, model_));
      }
    }
  }

  void conclude() {
    auto& results = answer_.results;
    const Strings names = architectures_in(model_);
    std::ranges::stable_sort(results, {}, [&](const Result& result) {
      return std::tuple(result.status, knows_nothing(result),
                        std::ranges::find(names, result.asked_as) - names.begin());
    });
    const bool is_known = std::ranges::any_of(results, &Result::architecture);
    const bool is_unexplained = std::ranges::all_of(results, knows_nothing);
    const bool can_go_by_type = std::ranges::any_of(results, [](const Result& result) {
      return !result.source->inspection->unlisted.types_without_class.empty();
    });
    add_other_formats();
    if (is_known) answer_.suggestions.clear();
    if (!names.empty()) answer_.architecture = names[0];

    if (answer_.plugins_asked == 0 && results.empty()) {
      answer_.status = Status::undetermined;
      answer_.diagnosis = no_plugins();
    } else if (answer_.plugins_asked == 0 || !is_unexplained) {
      answer_.status = results[0].status;
      answer_.diagnosis = results[0].diagnosis;
      if (!results[0].asked_as.empty()) answer_.architecture = results[0].asked_as;
      if (answer_.architecture.empty() && results[0].architecture != nullptr) {
        answer_.architecture = results[0].architecture->description.serving.resolved_as;
      }
    } else if (model_.has_remote_code) {
      answer_.status = Status::undetermined;
      answer_.diagnosis = needs_remote_code(model_, "The engines here have");
    } else if (answer_.architecture.empty() && !can_go_by_type) {
      answer_.status = Status::undetermined;
      answer_.diagnosis = cannot_look_up_type(model_);
    }
  }

  const Model& model_;
  Question question_;
  const Catalog& catalog_;
  Answer answer_;
  Answer waiting_;
};

}  // namespace

void name_absent_code(const Model& model, Diagnosis& diagnosis) {
  if (model.absent_code.empty()) return;
  const std::string files = join(model.absent_code, " and ");
  diagnosis.summary += fmt::format(" The folder lacks {}, which auto_map names.", files);
  diagnosis.remedy = fmt::format("Download {} too. {}", files, diagnosis.remedy);
  diagnosis.facts["missing"] = model.absent_code;
}

Requests requests_for(const Model& model) {
  Requests requests;
  for (const std::string& name : architectures_in(model)) requests.emplace_back(Describe{name});
  if (requests.empty()) requests.emplace_back(ResolveType{model.model_type});
  return requests;
}

Answer judge_problem(const Model& model) {
  return {.architecture = model.architectures.empty() ? "" : model.architectures[0],
          .status = model.problem->status(),
          .diagnosis = model.problem};
}

Answer judge_model(const Model& model, const Question& terms, const Catalog& catalog) {
  return model.problem ? judge_problem(model) : Judge(model, terms, catalog).judge();
}

std::string essence_of(const Model& model) {
  Json config{{"architectures", architectures_in(model)}, {"model_type", model.model_type}};
  if (model.has_remote_code) config["auto_map"] = {{"AutoModel", ""}};
  return json_text(config);
}

}  // namespace archreg
