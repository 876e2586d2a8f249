#pragma once

#include "diagnosis/diagnosis.hpp"
#include "diagnosis/protocol/serving_report.hpp"

namespace archreg {

// What a server that starts would do with its first requests.
struct FirstRequests {
  std::string serves;  // "chat", "completions" or "other"; empty if the plugin did not say.
  std::string template_source;
  Strings remarks;  // What its users should know, and is no fault.
};

FirstRequests first_requests_in(const ServingReport& report);

// Why requests would fail, get noise or never end. The worst is first.
std::vector<Diagnosis> serving_faults(const ServingReport& report);

// Nothing unless the template ended the start.
std::optional<Diagnosis> template_behind_refusal(const ServingReport& report);

bool is_serving_fault(const Diagnosis& diagnosis);

// Whether a launch that only gets completion requests never meets this fault.
bool needs_chat(const Diagnosis& fault);

}  // namespace archreg
