// Ollama starts a model by running its own, patched llama-server. These rehearse that start.
#pragma once

#include "check/plan.hpp"
#include "inspector/rehearsal.hpp"
#include "registry/catalog/answer.hpp"

namespace archreg {

// The arguments that Ollama would give. There are none unless the model is from its store, the
// engine that it bundles is asked, and the user has given no arguments of their own.
Strings ollamas_arguments(const Model& model, const RehearsalTerms& terms,
                          const std::vector<Plugin>& plugins, const Environment& environment);

// Takes out of a rehearsal with those arguments what says nothing about a start by Ollama.
void judge_as_ollamas_start(const Model& model, const Strings& arguments, Result& name,
                            Rehearsal& rehearsal);

// For a user's own launch on a file of Ollama's: it does fail, but no download would cure it.
void explain_ollamas_form(const Model& model, const Plugin& engine, Rehearsal& rehearsal);

}  // namespace archreg
