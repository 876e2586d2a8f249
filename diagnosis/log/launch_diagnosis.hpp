#pragma once

// The steps that `run` and `explain` share, from a root cause in the output to the report.

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/log/check_line.hpp"
#include "diagnosis/log/root_cause.hpp"

namespace archreg {

// The port that the launch was to listen on; empty if that is not known.
std::string port_of(const EngineLaunch& launch, const std::string& opening);

// Makes the failure that was read the one that `evidence` is about.
void add_reading(Evidence& evidence, const Reading& reading, const EngineLaunch& launch,
                 const std::string& opening);

// Cites the lines, and adds the `archreg check` line where the output is not enough. `reading` may
// be null.
void add_advice(Diagnosis& diagnosis, const Reading* reading, const EngineLaunch& launch,
                const Secrets& secrets);

// Nothing if the log shows no failure.
std::optional<Diagnosis> diagnose_log(const LogReader& log, const LaunchTables& tables,
                                      const Secrets& secrets);

// What `run --report` writes and `explain` prints. A log tells neither program nor exit code.
Json launch_report(const Diagnosis* diagnosis, const std::string& program, std::optional<int> code);

// Cause and remedy, within the 4,096 bytes that Kubernetes keeps.
std::string termination_message(const Diagnosis& diagnosis);

}  // namespace archreg
