#pragma once

#include "deployment/commands.hpp"

namespace archreg {

// Takes the GPUs, the hosts and the job's variables from a script's #SBATCH lines, if it has any.
void take_slurm_directives(Survey& survey, const std::string& script, const TextOrigin& origin,
                           Site& site);

// If this is srun or sbatch, it reads what that starts, and gives true.
bool read_slurm_command(Survey& survey, const StartedCommand& command, const Site& host);

}  // namespace archreg
