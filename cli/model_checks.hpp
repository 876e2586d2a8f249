#pragma once

#include "cli/invocation.hpp"
#include "cli/text/checked_model.hpp"

namespace archreg {

// The command's operands, and then the models in its lists.
Strings named_models(const Invocation& call);

// The verdicts on models wherever they live, in order, from this process or from the daemon. A
// repository of several GGUFs gives one for each. A model that cannot be read spoils no other.
CheckedModels check_models(const Invocation& call, const Strings& names,
                           const CheckOptions& options);

// The same for models that each have their own launch, on the engines of one set of settings.
struct ModelOrder {
  std::string name;
  CheckOptions options;
};
using ModelOrders = std::vector<ModelOrder>;
CheckedModels check_models(const Invocation& call, const ModelOrders& orders);

}  // namespace archreg
