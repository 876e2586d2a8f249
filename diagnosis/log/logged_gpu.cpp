#include "diagnosis/log/logged_gpu.hpp"

#include <fmt/format.h>

#include "config/gpu.hpp"
#include "support/byte_size.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

std::optional<Gpu> known_gpu(const std::string& name) {
  try {
    return parse_gpu(name);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

// A name such as "A100" is that of several sizes, and a size that of several names.
std::vector<Gpu> candidates_for(const LoggedGpu& logged, std::uint64_t bytes) {
  std::vector<Gpu> gpus = gpus_of_size(bytes);
  const Strings words = split(logged.name, " _-");
  std::erase_if(gpus, [&](const Gpu& gpu) {
    return (!words.empty() && !gpu.name.starts_with(words[0] + "-")) ||
           (!logged.capability.empty() &&
            logged.capability != fmt::format("{}.{}", gpu.major, gpu.minor));
  });
  return gpus;
}

GpuOptions describe(const LoggedGpu& logged) {
  const auto bytes = parse_byte_size(logged.memory);
  const std::string size = fmt::format("{}MiB", bytes.value_or(0) >> 20);
  if (const auto gpu = known_gpu(logged.name)) {
    const auto is_it = [&](const Gpu& each) { return each.name == gpu->name; };
    // It may be a slice of that GPU, or have its error correction switched the other way.
    if (bytes && std::ranges::none_of(gpus_of_size(*bytes), is_it))
      return {{"--device", gpu->name, "--memory-budget", size}};
    return {{"--device", gpu->name}};
  }
  Strings names;
  for (const Gpu& gpu : candidates_for(logged, bytes.value_or(0))) names.push_back(gpu.name);
  if (const auto gpu = known_gpu(fmt::format("cuda:{}:{}", logged.capability, size));
      gpu && bytes && names.size() != 1) {
    return {{"--device", gpu->name}};
  }
  if (names.empty()) {
    if (logged.name.empty() && !bytes) return {};
    return {{}, "Away from that host, describe its GPU, as in --device cuda:9.0:80GiB."};
  }
  if (names.size() == 1) return {{"--device", names[0]}};
  return {{"--device", names[0]},
          fmt::format("The log shows only the GPU's memory, which is also that of {}; correct "
                      "--device if need be.",
                      join({names.begin() + 1, names.end()}, " and "))};
}

}  // namespace

GpuOptions options_for(const LoggedGpu& gpu) {
  GpuOptions described = describe(gpu);
  if (parse_number<std::uint8_t>(gpu.count).value_or(0) > 0)
    described.options.insert(described.options.end(), {"--devices", gpu.count});
  return described;
}

}  // namespace archreg
