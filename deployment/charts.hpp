#pragma once

#include "deployment/survey.hpp"

namespace archreg {

// Notes where each template's output starts in what Helm has printed, and which file here it is.
void note_templates(Survey& survey, const std::string& name, const std::string& text);

}  // namespace archreg
