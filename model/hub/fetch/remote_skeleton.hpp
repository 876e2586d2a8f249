#pragma once

#include "model/file_choice.hpp"
#include "model/hub/fetch/hub_client.hpp"
#include "model/skeleton.hpp"

namespace archreg {

// The skeleton of the files that the reference means, by the rules for a folder's. It throws as
// HubClient does.
Skeleton fetch_skeleton(HubClient& hub, const HubReference& reference, const FileChoice& choice,
                        const std::string& commit, ModelCode code,
                        const std::function<void(const std::string&)>& on_progress);

}  // namespace archreg
