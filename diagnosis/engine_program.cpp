#include "diagnosis/engine_program.hpp"

#include "support/files.hpp"

namespace archreg {

std::span<const std::string> python_module(std::span<const std::string> words) {
  if (words.empty() || !file_name(words[0]).starts_with("python")) return {};
  for (std::size_t at = 1; at < words.size() && words[at].starts_with('-'); ++at) {
    if (words[at] == "-m") return words.subspan(at + 1);
    if (words[at] == "-X" || words[at] == "-W") ++at;
  }
  return {};
}

EngineProgram engine_program(std::span<const std::string> words, const Manifests& adapters) {
  if (words.empty()) return {};
  const auto module = python_module(words);
  for (const auto& adapter : adapters) {
    if (!module.empty() && has(adapter->launch.modules, module[0])) {
      return {adapter, module.subspan(1), true};
    }
    if (has(adapter->programs, file_name(words[0]))) return {adapter, words.subspan(1)};
    if (words.size() > 1 && has(adapter->launch.commands, file_name(words[0]) + " " + words[1]))
      return {.engine = adapter, .arguments = words.subspan(2), .is_command = true};
  }
  return {};
}

}  // namespace archreg
