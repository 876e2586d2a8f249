#pragma once

// Which files belong to a model. Its folder often holds scripts, credentials and training data too.

#include "model/skeleton.hpp"

namespace archreg {

// For a skeleton that leaves this host. Drops its code, and the content of each file that is not
// known to be a part of the model.
void keep_only_the_model(Skeleton& skeleton);

}  // namespace archreg
