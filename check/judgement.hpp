// The answer of `check`: a verdict from each engine, and the worst of them.
#pragma once

#include <map>

#include "check/plan.hpp"
#include "check/search_json.hpp"
#include "check/verdict.hpp"
#include "model/values/value_story.hpp"
#include "registry/catalog/answer.hpp"
#include "support/json.hpp"

namespace archreg {

using Rehearsals = std::map<std::string, Rehearsal>;  // By the plugin's id.
// This is empty unless the values were asked for. It has one report for each rehearsal, and one
// under "" for the plugins that have none.
using ValueReports = std::map<std::string, ValueReport>;

// Its pointers are good for as long as the catalog is.
struct Judgement {
  struct OnEngine {
    Result name;
    std::optional<Rehearsal> rehearsal;
    Verdict verdict;
    std::optional<ValueReport> values;
    std::optional<FixReport> fix;  // If one was searched for.
  };

  Answer names;                   // What the plugins said of the model's architectures.
  std::vector<OnEngine> engines;  // The one that decided is first.
  Verdict verdict;
  std::optional<ValueReport> values;
};

// `question` holds the required capabilities.
Judgement judge_launch(const Model& model, Answer names, const Rehearsals& rehearsals,
                       const Question& question, const RehearsalTerms& terms,
                       const Allowances& allowances, const ValueReports& values = {});

// For a model whose files are such that no engine needs to be asked.
Judgement judge_broken_files(const Model& model, const Allowances& allowances);

Json judgement_json(const Model& model, const Judgement& judgement);

// The answer to a question about the model's architecture alone.
Json name_answer_json(const Model& model, const Answer& names);

Json model_json(const Model& model);
Json memory_json(const Rehearsal& rehearsal);

}  // namespace archreg
