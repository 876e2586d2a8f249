// What plugins say of a model's architectures, going by their names alone.
#pragma once

#include "model/model.hpp"
#include "registry/catalog/catalog.hpp"
#include "support/json.hpp"

namespace archreg {

// The requests that engines are given first.
Requests requests_for(const Model& model);

// Each plugin's best result over the model's architectures. `terms` holds the required capabilities
// and the plugin.
Answer judge_model(const Model& model, const Question& terms, const Catalog& catalog);

// For a model that has a problem, and so needs no catalog.
Answer judge_problem(const Model& model);

// Adds to a remote_code diagnosis that trusting the model would not be enough.
void name_absent_code(const Model& model, Diagnosis& diagnosis);

// All that such an answer depends on, as a config.json, for a daemon that cannot see the files.
std::string essence_of(const Model& model);

}  // namespace archreg
