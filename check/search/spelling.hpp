// What a flag or a value that an engine refuses may have been meant as.
#pragma once

#include "check/search/draft.hpp"

namespace archreg {

// The same argument in the words that a parser expects, if a shell, a manifest or a document has
// joined, parted or decorated them. It may be none at all, as for `--switch false`.
std::optional<Strings> in_proper_words(const Argument& argument, const EngineOptions& options);

// The flags that an unknown one may be a slip for, nearest first. None means its opposite.
Strings near_flags(const Argument& argument, const EngineOptions& options);

// From 32k, 8,192, 8192.0 or 4GB. A bare unit is dropped, since the flag has its own.
std::optional<std::string> as_whole_number(const std::string& value);

// Other ways to write this very value. `option` is null for a variable's.
Strings other_spellings(const std::string& name, const std::string& value,
                        const EngineOption* option, const FixGuide& guide);

// The choices that come closest to a value which is none of them.
Strings near_choices(const std::string& value, const Strings& choices);

}  // namespace archreg
