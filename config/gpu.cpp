#include "config/gpu.hpp"

#include <fmt/format.h>

#include <array>

#include "support/byte_size.hpp"
#include "support/error.hpp"
#include "support/strings.hpp"

namespace archreg {
namespace {

struct KnownGpu {
  const char* name;
  unsigned major;
  unsigned minor;
  std::uint64_t mebibytes;
  const char* box_sizes;  // The gigabytes that people put after its name.
};

// The memory is the total that CUDA reports on Linux, which is nvidia-smi's less what the driver
// reserves. Each is from public logs of real starts, and moves by up to 0.2 GiB with the
// driver. None was found for the A30 and the L40; they have those of the RTX 3090 and the L40S, for
// which nvidia-smi shows the same.
constexpr std::array known_gpus{
    KnownGpu{"V100-16GB", 7, 0, 16130, "16"},
    KnownGpu{"V100-32GB", 7, 0, 32492, "32"},
    KnownGpu{"T4", 7, 5, 14912, "16"},
    KnownGpu{"A100-40GB", 8, 0, 40440, "40"},
    KnownGpu{"A100-80GB", 8, 0, 81151, "80"},
    KnownGpu{"A800", 8, 0, 81230, "80"},
    KnownGpu{"A30", 8, 0, 24123, "24"},
    KnownGpu{"A10", 8, 6, 22731, "24"},
    KnownGpu{"A10G", 8, 6, 22589, "24"},
    KnownGpu{"A40", 8, 6, 45486, "48"},
    KnownGpu{"RTX-A5000", 8, 6, 24114, "24"},
    KnownGpu{"RTX-A6000", 8, 6, 48538, "48"},
    KnownGpu{"RTX-3090", 8, 6, 24123, "24"},
    KnownGpu{"L4", 8, 9, 22579, "24"},
    KnownGpu{"L20", 8, 9, 45457, "48"},
    KnownGpu{"L40", 8, 9, 45467, "48"},
    KnownGpu{"L40S", 8, 9, 45467, "48"},
    KnownGpu{"RTX-4080", 8, 9, 15937, "16"},
    KnownGpu{"RTX-4090", 8, 9, 24084, "24"},
    KnownGpu{"RTX-6000-Ada", 8, 9, 48537, "48"},
    KnownGpu{"H100", 9, 0, 81090, "80"},
    KnownGpu{"H100-NVL", 9, 0, 95324, "94 96"},
    KnownGpu{"H800", 9, 0, 81080, "80"},
    KnownGpu{"H20", 9, 0, 97285, "96"},
    KnownGpu{"H200", 9, 0, 143165, "141 144"},
    KnownGpu{"GH200", 9, 0, 96768, "96 480"},
    KnownGpu{"B200", 10, 0, 182630, "176 180 192"},
    KnownGpu{"GB200", 10, 0, 188733, "186 192"},
    KnownGpu{"B300", 10, 3, 274113, "288"},
    KnownGpu{"RTX-5080", 12, 0, 15841, "16"},
    KnownGpu{"RTX-5090", 12, 0, 32109, "32"},
    KnownGpu{"RTX-PRO-6000", 12, 0, 97247, "96"},
};

// People copy these names from nvidia-smi, as in "NVIDIA A100-SXM4-80GB", or shorten them.
std::string plain_gpu_name(const std::string& text) {
  static const Strings fillers = split(
      "NVIDIA TESLA GEFORCE RTX PCIE AC SUPER GENERATION BLACKWELL SERVER WORKSTATION MAX Q "
      "EDITION",
      " ");
  Strings words = split(upper_case(text), " -_");
  std::erase_if(words, [](const std::string& word) {
    return has(fillers, word) || starts_with_any(word, {"SXM", "HBM"});
  });
  const std::string plain = join(words, "");
  return plain.starts_with("RTX") ? plain.substr(3) : plain;
}

// The name without the size that tells two cards of one model apart.
std::string model_of(const KnownGpu& known) {
  const std::string name = known.name;
  return plain_gpu_name(name.ends_with("GB") ? name.substr(0, name.rfind('-')) : name);
}

bool answers_to(const KnownGpu& known, const std::string& wanted) {
  for (const std::string& size : split(known.box_sizes, " ")) {
    for (const char* unit : {"GB", "G", "GIB"}) {
      if (wanted == model_of(known) + size + unit) return true;
    }
  }
  return wanted == plain_gpu_name(known.name);
}

std::optional<Gpu> gpu_by_figures(const std::string& text) {
  const Strings parts = split(text, ":", EmptyPieces::keep);
  if (parts.size() != 3 || lower_case(parts[0]) != "cuda") return std::nullopt;
  const Strings capability = split(parts[1], ".", EmptyPieces::keep);
  if (capability.size() != 2) return std::nullopt;
  const auto major = parse_number<std::uint8_t>(capability[0]);
  const auto minor = parse_number<std::uint8_t>(capability[1]);
  const auto memory = parse_byte_size(parts[2]);
  if (!major || !minor || !memory || *major == 0 || *minor > 9) return std::nullopt;
  return Gpu{text, *major, *minor, *memory};
}

}  // namespace

Gpu parse_gpu(const std::string& text) {
  if (const auto gpu = gpu_by_figures(std::string(trim(text)))) return *gpu;
  const std::string wanted = plain_gpu_name(text);
  Strings names;
  Strings sizes;
  for (const KnownGpu& known : known_gpus) {
    if (answers_to(known, wanted))
      return {known.name, known.major, known.minor, known.mebibytes << 20};
    names.emplace_back(known.name);
    if (model_of(known) == wanted) sizes.push_back(names.back());
  }
  throw UsageError(fmt::format("--device: expected {}, or figures such as cuda:9.0:80GiB, not '{}'",
                               sizes.empty() ? "one of " + join(names, ", ") : join(sizes, " or "),
                               text.substr(0, 64)));
}

std::vector<Gpu> gpus_of_size(std::uint64_t bytes) {
  constexpr std::uint64_t drivers_share = 300 << 20;
  const auto distance = [&](const Gpu& gpu) {
    return std::max(gpu.memory_bytes, bytes) - std::min(gpu.memory_bytes, bytes);
  };
  std::vector<Gpu> gpus;
  for (const KnownGpu& known : known_gpus) {
    const Gpu gpu{known.name, known.major, known.minor, known.mebibytes << 20};
    if (distance(gpu) <= drivers_share) gpus.push_back(gpu);
  }
  std::ranges::stable_sort(gpus, {}, distance);
  return gpus;
}

Gpu usual_gpu() { return parse_gpu("H100"); }

unsigned parse_device_count(const std::string& text, const std::string& origin) {
  const auto count = parse_number<unsigned>(trim(text));
  if (count && *count >= 1 && *count <= most_described_gpus) return *count;
  throw UsageError(fmt::format("{}: expected a number of GPUs from 1 to {}, not '{}'", origin,
                               most_described_gpus, text.substr(0, 64)));
}

}  // namespace archreg
