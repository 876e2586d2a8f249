#include "registry/server/probes.hpp"

#include <fmt/format.h>

#include "support/error.hpp"
#include "support/printable.hpp"

namespace archreg {
namespace {

struct Check {
  std::string name;
  std::string failure;  // Empty if it passes.
};

HttpResponse report(const HttpRequest& request, std::string_view probe,
                    const std::vector<Check>& checks) {
  const Parameters parameters(request, {"verbose", "exclude"});
  const Strings excluded = split(join(parameters.all("exclude"), ","), ",");
  Strings unknown = excluded;
  std::string lines;
  bool passes = true;
  for (const Check& check : checks) {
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

std::string why_unmet(const Catalog* catalog, const Requirement& requirement) {
  if (catalog == nullptr) return "not inspected yet";
  try {
    const Answer answer =
        catalog->answer({requirement.architecture, requirement.capabilities, requirement.plugin});
    if (answer.status == Status::supported) return "";
    if (answer.waiting_for != nullptr) return "not inspected yet";
    const std::string status(name_of(answer.status));
    return answer.diagnosis ? fmt::format("{} ({})", status, name_of(answer.diagnosis->cause))
                            : status;
  } catch (const UsageError&) {
    return "there is no such plugin";
  }
}

std::vector<Check> readiness_checks(const Catalog* settled, const Settings& settings) {
  std::vector<Check> checks{{"ping"}, {"first-scan", settled ? "" : "it is still running"}};
  for (const Requirement& requirement : settings.require_architectures) {
    std::string name = "architecture:" + requirement.architecture;
    if (!requirement.plugin.empty()) name += "@" + requirement.plugin;
    checks.push_back({name, why_unmet(settled, requirement)});
  }
  return checks;
}

}  // namespace

HttpResponse liveness(const HttpRequest& request) { return report(request, "livez", {{"ping"}}); }

HttpResponse readiness(const HttpRequest& request, const Catalog* settled,
                       const Settings& settings) {
  return report(request, "readyz", readiness_checks(settled, settings));
}

std::string readiness_in_words(const Catalog* settled, const Settings& settings) {
  Strings reasons;
  for (const Check& check : readiness_checks(settled, settings)) {
    if (!check.failure.empty()) reasons.push_back(check.name + ": " + check.failure);
  }
  return reasons.empty() ? "ready" : "not ready: " + join(reasons, "; ");
}

}  // namespace archreg
