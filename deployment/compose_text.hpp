// The three small languages inside a compose file.
#pragma once

#include "deployment/survey.hpp"

namespace archreg {

using VariableLookup = std::function<std::optional<std::string>(const std::string& name)>;

// Fills in $NAME, ${NAME} and ${NAME:-DEFAULT} with its kin. What is unset becomes unknown.
std::string interpolate(Survey& survey, std::string_view text, const VariableLookup& lookup,
                        const FileLine& place);

// A .env or an env_file. Its values may use `lookup`'s variables, and its own earlier ones.
Variables parse_variable_file(Survey& survey, const std::string& whole, const std::string& file,
                              const VariableLookup& lookup);

// A command that is one text. No shell reads it: compose parts it at spaces outside quotes, and
// drops all from the first ; & | < or >. Nothing if a quote is left open.
std::optional<Strings> split_command(std::string_view text);

}  // namespace archreg
