#pragma once

// The steps that `run` and `explain` share, from a log's story to the report.

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/log/check_line.hpp"

namespace archreg {

// The port that the launch was to listen on; empty if that is not known.
std::string port_of(const EngineLaunch& launch, const LogStory& story);

// Makes the failure that was read the one that `evidence` is about.
void add_reading(Evidence& evidence, const Reading& reading, const EngineLaunch& launch,
                 const LogStory& story);

// Adds the place, the lines and the `archreg check` line to what the rules have found. `reading`
// may be null.
void add_story(Diagnosis& diagnosis, const Reading* reading, const EngineLaunch& launch,
               const LogStory& story);

// Nothing unless the launch has failed or is not ready.
std::optional<Diagnosis> diagnose_log(const LogStory& story);

// What `run --report` writes and `explain` prints. A log tells neither program nor exit code.
Json launch_report(LaunchStatus status, const Diagnosis* diagnosis, const std::string& program,
                   std::optional<int> code);

// Cause, remedy and any fix, within the 4,096 bytes that Kubernetes keeps.
std::string termination_message(const Json& diagnosis);

}  // namespace archreg
