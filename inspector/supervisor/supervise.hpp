#pragma once

#include <optional>

#include "diagnosis/protocol/observation.hpp"

namespace archreg {

// Runs one job to its end and leaves no process of it. Progress goes to the socket `client`.
// Nothing if the client hung up or `signals` told this process to stop. Throws Error.
std::optional<Observation> supervise(const Job& job, int client, int signals);

}  // namespace archreg
