// The repositories of the hub that a launch names beside its model: a tokenizer, adapters, a draft
// or a projector.
#pragma once

#include <functional>

#include "config/hub_syntax.hpp"
#include "model/candidate.hpp"

namespace archreg {

struct Companion {
  CompanionSyntax syntax;
  std::string name;              // As the launch gives it.
  bool is_in_arguments = false;  // Otherwise the engine is given it by an option that is added.
  SharedSkeleton skeleton;
};
using Companions = std::vector<Companion>;

// Applies `change` to the values of `options`, in any form that engines take: "--option VALUE...",
// "--option=VALUE", "LABEL=VALUE", and for "--option.key" also a key of a JSON value.
using ValueChange = std::function<std::string(const std::string& value)>;
Strings change_values(Strings arguments, const Strings& options, const ValueChange& change);
Strings values_of(const Strings& arguments, const Strings& options);

// The arguments with which the engine takes `companion` from `path`.
Strings with_companion(Strings arguments, const Companion& companion, const std::string& path);

}  // namespace archreg
