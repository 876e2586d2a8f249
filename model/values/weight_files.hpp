// Which files hold a model's weights, as far as their names show. Only an engine knows for sure.
#pragma once

#include "model/model.hpp"

namespace archreg {

// These give whole paths, also of shards that are missing.
Strings weight_files_of(const Model& model);
// `path` is a file of weights, or the folder of a model or an adapter.
Strings weight_files_at(const std::string& path);

bool is_gguf_file(const std::string& path);
bool holds_weights(const std::string& path);

}  // namespace archreg
