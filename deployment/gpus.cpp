#include "deployment/gpus.hpp"

#include <array>
#include <cmath>

#include "config/gpu.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

using GpuKind = GivenGpus::Kind;

// By how each name starts, the longer first. The clouds' own lists of machines give these.
constexpr std::array<std::pair<std::string_view, std::string_view>, 36> cloud_gpus{{
    {"nvidia-tesla-a100", "A100-40GB"},
    {"nvidia-tesla-v100", "V100-16GB"},
    {"nvidia-h100-mega-80gb", "H100"},
    {"g4dn.", "T4"},
    {"g5.", "A10G"},
    {"g6.", "L4"},
    {"gr6.", "L4"},
    {"g6e.", "L40S"},
    {"g7e.", "RTX-PRO-6000"},
    {"p3.", "V100-16GB"},
    {"p3dn.", "V100-32GB"},
    {"p4d.", "A100-40GB"},
    {"p4de.", "A100-80GB"},
    {"p5.", "H100"},
    {"p5e.", "H200"},
    {"p5en.", "H200"},
    {"p6-b200.", "B200"},
    {"p6-b300.", "B300"},
    {"g2-standard", "L4"},
    {"g4-standard", "RTX-PRO-6000"},
    {"a2-highgpu", "A100-40GB"},
    {"a2-megagpu", "A100-40GB"},
    {"a2-ultragpu", "A100-80GB"},
    {"a3-highgpu", "H100"},
    {"a3-megagpu", "H100"},
    {"a3-edgegpu", "H100"},
    {"a3-ultragpu", "H200"},
    {"a4-highgpu", "B200"},
    {"standard_nc24ads_a100", "A100-80GB"},
    {"standard_nc48ads_a100", "A100-80GB"},
    {"standard_nc96ads_a100", "A100-80GB"},
    {"standard_nd96amsr_a100", "A100-80GB"},
    {"standard_nc40ads_h100", "H100-NVL"},
    {"standard_nc80adis_h100", "H100-NVL"},
    {"standard_nd96isr_h100", "H100"},
    {"standard_nd96isr_h200", "H200"},
}};

std::optional<std::uint64_t> scaled(std::string_view digits, double unit) {
  const auto number = parse_number<double>(trim(digits));
  if (!number || !(*number >= 0) || *number * unit > 1e18) return std::nullopt;
  return static_cast<std::uint64_t>(*number * unit);
}

}  // namespace

GivenGpus gpus_of_count(const std::string& count) {
  const auto number = parse_number<std::uint16_t>(trim(count));
  if (number == 0) return {GpuKind::none, 0};
  return {.kind = GpuKind::some, .count = number, .open_count = is_known(count) ? "" : count};
}

GivenGpus gpus_of_list(const std::string& devices) {
  if (devices == "all" || !is_known(devices)) return gpus_of_count(devices);
  if (has({"none", "void", "-1"}, devices)) return gpus_of_count("0");
  return gpus_of_count(std::to_string(split(devices, ", ").size()));
}

// A container numbers its GPUs from 0, and CUDA stops at the first number that it does not have.
GivenGpus visible_gpus(const Site& site) {
  GivenGpus gpus = site.gpus;
  const auto visible = site.variable("CUDA_VISIBLE_DEVICES");
  if (!visible || gpus.kind == GpuKind::none || *visible == "all") return gpus;
  if (!is_known(*visible)) {
    gpus.open_count = *visible;
    return gpus;
  }
  unsigned count = 0;
  for (const std::string& each : split(*visible, ", ")) {
    const int number = parse_number<int>(each).value_or(0);
    if (number < 0 || (site.image && gpus.count && static_cast<unsigned>(number) >= *gpus.count))
      break;
    ++count;
  }
  gpus.count = std::min(count, gpus.count.value_or(count));
  gpus.kind = count == 0 ? GpuKind::none : GpuKind::some;
  return gpus;
}

std::optional<std::string> gpu_named_by(const std::string& label) {
  const std::string lower = lower_case(label);
  for (const auto& [start, name] : cloud_gpus) {
    if (lower.starts_with(start) || lower + "." == start) return std::string(name);
  }
  if (lower.starts_with("standard_nc") && lower.ends_with("_t4_v3")) return "T4";
  try {
    return parse_gpu(label).name;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::optional<std::uint64_t> docker_size(const std::string& text) {
  const std::string lower = lower_case(text);
  const std::size_t end = std::min(lower.find_first_of("kmgtb"), lower.size());
  const std::size_t power = std::string_view("kmgt").find(lower[end]) + 1;
  return scaled(lower.substr(0, end), std::pow(1024, power));
}

std::optional<std::uint64_t> kubernetes_size(const std::string& text) {
  const std::size_t end = std::min(text.find_first_of("kKMGT"), text.size());
  const std::size_t power = std::string_view("KMGT").find(upper_case(text)[end]) + 1;
  return scaled(text.substr(0, end), std::pow(text.ends_with('i') ? 1024 : 1000, power));
}

}  // namespace archreg
