#include "support/host.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "support/files.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

// The words of a control file of this process's cgroup; each version has its own name for it.
Strings cgroup_words(const std::string& controller, const std::string& name_in_v1,
                     const std::string& name_in_v2) {
  static const Strings memberships = split(read_file("/proc/self/cgroup").value_or(""), "\n");
  for (const std::string& line : memberships) {
    const Strings fields = split(line, ":", EmptyPieces::keep);
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && !has(split(fields[1], ","), controller)) continue;
    const std::string root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    // A container without a cgroup namespace has its own group mounted at the root.
    const std::string folder = is_folder(root + fields[2]) ? root + fields[2] : root;
    const auto content = read_file(folder + "/" + (unified ? name_in_v2 : name_in_v1));
    if (content) return split(*content, " \n");
  }
  return {};
}

}  // namespace

std::string cpu_level() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("x86-64-v4")) return "x86-64-v4";
  if (__builtin_cpu_supports("x86-64-v3")) return "x86-64-v3";
  if (__builtin_cpu_supports("x86-64-v2")) return "x86-64-v2";
  return "x86-64";
#else
  utsname system{};
  uname(&system);
  return system.machine;
#endif
}

std::string cpu_features() {
  std::string features = fmt::format("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#if defined(__x86_64__)
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  // Only the registers that hold feature flags: others name the core that happens to run this.
  if (__get_cpuid(1, &a, &b, &c, &d)) features += fmt::format(" {:x} {:x}", c, d);
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) features += fmt::format(" {:x} {:x} {:x}", b, c, d);
  if (__get_cpuid_count(7, 1, &a, &b, &c, &d)) features += fmt::format(" {:x} {:x}", a, d);
#endif
  return features;
}

unsigned usable_cores() {
  cpu_set_t allowed;
  unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  Strings quota = cgroup_words("cpu", "cpu.cfs_quota_us", "cpu.max");
  if (quota.size() == 1) {
    for (auto& word : cgroup_words("cpu", "cpu.cfs_period_us", "cpu.max")) quota.push_back(word);
  }
  if (quota.size() == 2) {
    const auto time = parse_number<unsigned>(quota[0]);
    const auto period = parse_number<unsigned>(quota[1]);
    if (time && period && *period > 0) cores = std::min(cores, (*time + *period - 1) / *period);
  }
  return std::max(cores, 1U);
}

std::string own_tracer() {
  const Strings status = split(read_file("/proc/self/status").value_or(""), "\t\n");
  const auto field = std::ranges::find(status, "TracerPid:");
  if (status.end() - field < 2 || field[1] == "0") return "";
  return std::string(trim(read_file("/proc/" + field[1] + "/comm").value_or(field[1])));
}

std::optional<std::uint64_t> cgroup_kill_count() {
  const Strings words = cgroup_words("memory", "memory.oom_control", "memory.events");
  const auto name = std::ranges::find(words, "oom_kill");
  if (words.end() - name < 2) return std::nullopt;
  return parse_number<std::uint64_t>(name[1]);
}

std::optional<std::uint64_t> cgroup_memory_limit() {
  const Strings words = cgroup_words("memory", "memory.limit_in_bytes", "memory.max");
  const auto limit = words.empty() ? std::nullopt : parse_number<std::uint64_t>(words[0]);
  constexpr std::uint64_t unlimited_in_v1 = 1ULL << 62;
  return limit && *limit < unlimited_in_v1 ? limit : std::nullopt;
}

std::uint64_t usable_memory() {
  const auto installed =
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(installed, cgroup_memory_limit().value_or(installed));
}

}  // namespace archreg
