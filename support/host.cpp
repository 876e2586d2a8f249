#include "support/host.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "support/files.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

// The folders of this process's cgroup and of its parents, whose limits bind it too.
Strings cgroup_folders(const std::string& controller) {
  static const Strings memberships = split(read_file("/proc/self/cgroup").value_or(""), "\n");
  Strings folders;
  for (const std::string& line : memberships) {
    const Strings fields = split(line, ":", EmptyPieces::keep);
    if (fields.size() < 3) continue;
    // containerd puts colons in a group's name.
    const std::string group = line.substr(fields[0].size() + fields[1].size() + 2);
    const bool unified = fields[1].empty();
    if (!unified && !has(split(fields[1], ","), controller)) continue;
    Strings chain{unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller};
    // A container without a cgroup namespace has its own group mounted at the root.
    if (is_folder(chain[0] + group)) {
      for (const std::string& name : split(group, "/")) chain.push_back(chain.back() + "/" + name);
    }
    folders.insert(folders.end(), chain.rbegin(), chain.rend());
  }
  return folders;
}

// The words of control files. Each version of cgroups has names of its own, and lacks the others.
Strings cgroup_words(const std::string& folder, const Strings& names) {
  std::string text;
  for (const std::string& name : names)
    text += read_file(join({folder, name}, "/")).value_or("") + " ";
  return split(text, " \n");
}

std::optional<std::uint64_t> number_after(const Strings& words, const std::string& name) {
  const auto found = std::ranges::find(words, name);
  return words.end() - found >= 2 ? parse_number<std::uint64_t>(found[1]) : std::nullopt;
}

std::optional<std::uint64_t> free_in_cgroup(const std::string& folder) {
  const auto number_in = [&](const Strings& names) {
    const Strings words = cgroup_words(folder, names);
    return words.empty() ? std::nullopt : parse_number<std::uint64_t>(words[0]);
  };
  const auto limit = number_in({"memory.max", "memory.limit_in_bytes"});
  if (!limit) return std::nullopt;
  std::uint64_t held = number_in({"memory.current", "memory.usage_in_bytes"}).value_or(0);
  const Strings statistics = cgroup_words(folder, {"memory.stat"});
  for (const std::string name : {"active_file", "inactive_file", "slab_reclaimable"}) {
    // In version 1, only the totals count the group's children, as its usage does.
    const auto reclaimable = number_after(statistics, "total_" + name)
                                 .value_or(number_after(statistics, name).value_or(0));
    held -= std::min(held, reclaimable);
  }
  return *limit - std::min(*limit, held);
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
  for (const std::string& folder : cgroup_folders("cpu")) {
    const Strings quota =
        cgroup_words(folder, {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"});
    if (quota.size() != 2) continue;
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
  for (const std::string& folder : cgroup_folders("memory")) {
    const Strings words = cgroup_words(folder, {"memory.events", "memory.oom_control"});
    if (const auto count = number_after(words, "oom_kill")) return count;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> cgroup_memory_limit() {
  constexpr std::uint64_t unlimited_in_v1 = 1ULL << 62;
  std::uint64_t lowest = unlimited_in_v1;
  for (const std::string& folder : cgroup_folders("memory")) {
    for (const std::string& word : cgroup_words(folder, {"memory.max", "memory.limit_in_bytes"})) {
      lowest = std::min(lowest, parse_number<std::uint64_t>(word).value_or(lowest));
    }
  }
  return lowest < unlimited_in_v1 ? std::optional(lowest) : std::nullopt;
}

std::uint64_t usable_memory() {
  const auto installed =
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(installed, cgroup_memory_limit().value_or(installed));
}

std::optional<std::uint64_t> free_memory_in(const std::string& meminfo, const Strings& cgroups) {
  auto least = number_after(split(meminfo, " \n"), "MemAvailable:");
  if (least) *least *= 1024;
  for (const std::string& folder : cgroups) {
    if (const auto own = free_in_cgroup(folder)) least = std::min(*own, least.value_or(*own));
  }
  return least;
}

std::uint64_t free_memory() {
  const std::uint64_t all = usable_memory();
  const std::string meminfo = read_file("/proc/meminfo").value_or("");
  return std::min(all, free_memory_in(meminfo, cgroup_folders("memory")).value_or(all));
}

std::optional<std::uint64_t> free_shared_memory() {
  struct statvfs status{};
  if (statvfs("/dev/shm", &status) != 0 || status.f_blocks == 0) return std::nullopt;
  return std::uint64_t{status.f_bavail} * status.f_frsize;
}

}  // namespace archreg
