#pragma once

#include "registry/catalog/catalog.hpp"
#include "registry/model/model.hpp"
#include "support/json.hpp"

namespace archreg {

// The names that engines are asked for first.
Strings names_to_ask(const Model& model);

// Each plugin's best result over the model's architectures. `terms` holds the required capabilities
// and the plugin. If the answer is waiting for a plugin, its `architecture` is the name it needs.
Answer judge_model(const Model& model, const Question& terms, const Catalog& catalog);

// For a model that has a problem, and so needs no catalog.
Answer judge_problem(const Model& model);

Json model_json(const Model& model);
Json verdict_json(const Model& model, const Answer& answer);

// All that a verdict depends on, as a config.json, for a daemon that cannot see the files.
std::string essence_of(const Model& model);

}  // namespace archreg
