#pragma once

#include "deployment/commands.hpp"

namespace archreg {

// If this is a command of docker, podman, apptainer or their like, it reads it, and gives true.
bool read_container_tool(Survey& survey, const StartedCommand& command, const Site& host);

// A new container on `host`, with nothing given to it yet.
Site container_on(const Site& host, const std::string& image);

// SOURCE:TARGET[:OPTIONS]
void add_volume(const std::string& text, const Site& host, Site& container);
void add_volume(const std::string& source, const std::string& target, const Site& host,
                Site& container);

// A device of the host, or one that is named as nvidia.com/gpu=0.
void add_device(Survey& survey, const std::string& device, const FileLine& place, Site& container);

void set_shared_memory(Survey& survey, const std::string& size, const FileLine& place,
                       Site& container);

// With NVIDIA's runtime, a variable chooses the GPUs.
void apply_nvidia_runtime(Site& container);

}  // namespace archreg
