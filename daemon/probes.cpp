#include "daemon/probes.hpp"

#include <fmt/format.h>

#include "support/printable.hpp"

namespace archreg {
namespace {

HttpResponse report(const HttpRequest& request, std::string_view probe,
                    const RequirementStates& checks) {
  const Parameters parameters(request, {"verbose", "exclude"});
  const Strings excluded = split(join(parameters.all("exclude"), ","), ",");
  Strings unknown = excluded;
  std::string lines;
  bool passes = true;
  for (const RequirementState& check : checks) {
    const std::string name = printable(check.name);
    std::erase(unknown, check.name);
    if (has(excluded, check.name)) {
      lines += fmt::format("[+]{} excluded: ok\n", name);
    } else if (check.failure.empty()) {
      lines += fmt::format("[+]{} ok\n", name);
    } else {
      lines += fmt::format("[-]{} failed: {}\n", name, printable(check.failure));
      passes = false;
    }
  }
  if (!unknown.empty()) {
    lines += fmt::format("warn: no check is named {}\n", printable(join(unknown, ", ")));
  }
  lines += fmt::format("{} check {}\n", probe, passes ? "passed" : "failed");
  return {passes ? 200U : 503U, passes && parameters.all("verbose").empty() ? "ok\n" : lines,
          "text/plain; charset=utf-8"};
}

}  // namespace

HttpResponse liveness(const HttpRequest& request) { return report(request, "livez", {{"ping"}}); }

HttpResponse readiness(const HttpRequest& request, const RequirementStates& checks) {
  return report(request, "readyz", checks);
}

std::string readiness_in_words(const RequirementStates& checks) {
  Strings reasons;
  for (const RequirementState& check : checks) {
    if (!check.failure.empty()) reasons.push_back(check.name + ": " + check.failure);
  }
  return reasons.empty() ? "ready" : "not ready: " + join(reasons, "; ");
}

}  // namespace archreg
