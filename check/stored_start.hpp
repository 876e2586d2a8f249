// A store may start its models itself, on its own build of an engine. These rehearse that start.
#pragma once

#include "check/plan.hpp"
#include "inspector/rehearsal.hpp"
#include "registry/catalog/answer.hpp"

namespace archreg {

// The arguments that the store would give. There are none unless the model is from there, the
// engine that it bundles is asked, and the user has given no arguments of their own.
Strings stored_arguments(const Model& model, const RehearsalTerms& terms,
                         const std::vector<Plugin>& plugins, const Environment& environment);

// Takes out of a rehearsal with those arguments what says nothing about a start by the store.
void judge_as_stored_start(const Model& model, Result& name, Rehearsal& rehearsal);

// For a user's own launch on a file of the store's: it does fail, but no download would cure it.
void explain_stores_form(const Model& model, const Plugin& engine, Rehearsal& rehearsal);

}  // namespace archreg
