#pragma once

#include "inspector/context.hpp"
#include "inspector/inspection.hpp"

namespace archreg {

// Makes these requests of a plugin, and turns its replies into an inspection. With no requests, it
// describes every architecture that the plugin lists.
Inspection build_inspection(const Plugin& plugin, const Requests& requests,
                            const InspectionContext& context);

}  // namespace archreg
