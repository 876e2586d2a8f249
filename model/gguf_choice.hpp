#pragma once

// Which of a folder's or a repository's GGUF files is meant. Paths are relative to it.

#include "support/strings.hpp"

namespace archreg {

bool is_gguf_name(const std::string& name);

// Whether a folder with these names is one of GGUFs. Those often hold a token config.json.
bool is_gguf_folder(const Strings& names);

// The GGUFs, with every shard, that a QUANT such as "Q4_K_M" chooses. It may also be a file's name.
Strings ggufs_of_quant(const Strings& paths, const std::string& quant);

// The shortest QUANT that chooses only `path` among `paths`.
std::string quant_of(const std::string& path, const Strings& paths);

// The GGUFs in a folder and its subfolders.
Strings ggufs_below(const std::string& folder);

// One file for each model among `paths`: no later shard and, unless that is all there is, no file
// whose header shows that it is a projector or the like.
Strings gguf_models_among(const std::string& folder, const Strings& paths);

// The one model that `quant` chooses below `folder`, which messages call `name`. Throws UsageError.
std::string choose_gguf(const std::string& folder, const std::string& quant,
                        const std::string& name);

// What to say when no file, or more than one, is of `quant`.
std::string why_no_choice(const std::string& name, const std::string& quant, const Strings& paths);

}  // namespace archreg
