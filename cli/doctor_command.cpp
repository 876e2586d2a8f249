#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/text/answer_text.hpp"
#include "diagnosis/diagnosis_text.hpp"
#include "diagnosis/elf/link_graph.hpp"
#include "registry/catalog/answer_json.hpp"
#include "registry/discovery.hpp"
#include "support/files.hpp"
#include "support/host.hpp"

namespace archreg::commands {
namespace {

// Only variables that bear on loading are shown, so that an unforeseen secret cannot be.
Strings shown_variables(const Settings& settings) {
  Strings shown = split(
      "LD_PRELOAD LD_LIBRARY_PATH LD_AUDIT LD_BIND_NOW GLIBC_TUNABLES OPENSSL_CONF OPENSSL_MODULES "
      "OPENSSL_FORCE_FIPS_MODE PYTHONPATH PYTHONHOME VIRTUAL_ENV CONDA_PREFIX CUDA_HOME "
      "CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCM_PATH "
      "MKL_THREADING_LAYER OMP_NUM_THREADS HF_HUB_OFFLINE LANG LC_ALL",
      " ");
  for (const auto& manifest : find_adapters(settings, Installation::of_this_program())) {
    for (const std::string& name : manifest->shown_variables) {
      if (!Secrets::is_secret_name(name)) shown.push_back(name);
    }
  }
  return shown;
}

std::string distribution() {
  for (const std::string& line : split(read_file("/etc/os-release").value_or(""), "\n")) {
    if (line.starts_with("PRETTY_NAME="))
      return replace_all(line.substr(line.find('=') + 1), "\"", "");
  }
  return "";
}

Json host_json() {
  utsname system{};
  uname(&system);
  const auto limit = cgroup_memory_limit();
  return {{"system", distribution()},
          {"kernel", system.release},
          {"glibc", gnu_get_libc_version()},
          {"cpu_level", cpu_level()},
          {"usable_cores", usable_cores()},
          {"cgroup_memory_limit_mib", limit ? Json(*limit >> 20) : Json()},
          {"uid", geteuid()}};
}

Json crypto_json(const Registry& registry) {
  const CryptoPolicy& policy = crypto_policy();
  return {{"hash", registry.cache().hasher().algorithm()},
          {"md5", policy.allows_md5 ? "allowed" : "blocked"},
          {"sha256", policy.allows_sha256 ? "allowed" : "blocked"},
          {"openssl", policy.openssl_version},
          {"configuration", policy.configuration_file},
          {"openssl_fips", policy.openssl_fips},
          {"kernel_fips", policy.kernel_fips}};
}

Json preloads_json(const Environment& environment) {
  Json found = Json::array();
  Json not_found = Json::array();
  const LinkGraph graph(Installation::of_this_program().program("worker"), environment);
  for (const LinkGraph::Preload& preload : graph.preloads()) {
    if (preload.path.empty()) {
      not_found.push_back(preload.entry);
    } else {
      found.push_back(preload.path);
    }
  }
  return {{"loaded", found}, {"not_found", not_found}};
}

Json tracer_json(Inspector& inspector) {
  const std::string tracer = own_tracer();
  const std::string refusal = inspector.why_untraced();
  return {{"stacks", refusal.empty() ? "available" : "limited: " + refusal},
          {"traced_by", tracer.empty() ? Json() : Json(tracer)},
          {"debugger_hooks", debugger_hooks(inspector.worker_environment())}};
}

Json cache_json(const Registry& registry) {
  Json cache = cache_statistics(registry);
  cache.erase("schema");
  cache.erase("algorithm");
  std::string folder = registry.settings().cache_dir;
  while (!folder.empty() && !exists(folder)) folder = parent_folder(folder);
  cache["writable"] = is_folder(folder) && access(folder.c_str(), W_OK) == 0;
  return cache;
}

void mask_strings(Json& document, const Secrets& secrets) {
  std::vector<Json*> pending{&document};
  while (!pending.empty()) {
    Json& value = *pending.back();
    pending.pop_back();
    if (value.is_string()) value = secrets.masked(value.get<std::string>());
    if (!value.is_structured()) continue;
    for (Json& child : value) pending.push_back(&child);
  }
}

void print_report(Terminal& out, const Json& report) {
  out.line({{"archreg " + member_text(report, "version"), Tone::strong}});
  for (const char* section : {"host", "crypto", "preloads", "tracer", "cache", "environment"}) {
    std::vector<Line> rows;
    for (const auto& [name, value] : report[section].items()) {
      const std::string text = plain_text(value);
      rows.push_back({{name, Tone::faint}, text.empty() ? "none" : text});
    }
    out.line({{section, Tone::strong}});
    out.table(rows, "  ");
  }
  out.line({{"engines and plugins", Tone::strong}});
  print_plugins(out, report);
  print_failures(out, report, Detail::evidence);
  if (report["failures"].empty()) out.line({{"Nothing has failed.", Tone::good}});
}

}  // namespace

int doctor(const Invocation& call) {
  const auto registry = call.open_registry();
  Inspector& inspector = registry->inspector();
  const Catalog catalog = call.scan(*registry, registry->checked_plugins());
  Json report{{"schema", json_schema},
              {"version", ARCHREG_VERSION},
              {"host", host_json()},
              {"crypto", crypto_json(*registry)},
              {"preloads", preloads_json(inspector.worker_environment())},
              {"tracer", tracer_json(inspector)},
              {"cache", cache_json(*registry)},
              {"environment", Json::object()}};
  const Strings shown = shown_variables(call.settings);
  for (const auto& [name, value] : inspector.worker_environment()) {
    if (has(shown, name)) report["environment"][name] = value;
  }
  report.update(plugins_json(catalog, ""));
  mask_strings(report, inspector.secrets());
  call.print(report, print_report);
  const bool has_failed = std::ranges::any_of(report["failures"], [](const Json& failure) {
    return failure["severity"] == "error" && cause_of(failure) != Cause::declined;
  });
  return has_failed ? exit_failed : 0;
}

}  // namespace archreg::commands
