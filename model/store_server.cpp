#include "model/store_server.hpp"

#include <fmt/format.h>

#include <charconv>

#include "model/ollama_layers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::int64_t ollamas_shortest_context = 4096;
constexpr std::int64_t ollamas_draft_tokens = 4;

// Ollama takes spaces and quotes off its variables, and ignores what is no number.
std::string ollama_setting(const Environment& environment, const char* name) {
  return join(split(trim(environment.get(name)), "\"'"), "");
}

std::int64_t ollama_number(const Environment& environment, const char* name) {
  const std::string text = ollama_setting(environment, name);
  std::uint32_t number = 0;
  const char* const end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end ? number : 0;
}

std::int64_t context_for_gpus(std::uint64_t gpu_bytes) {
  const std::uint64_t gibibytes = gpu_bytes >> 30;
  if (gibibytes >= 47) return 262'144;
  return gibibytes >= 23 ? 32'768 : ollamas_shortest_context;
}

std::int64_t context_of_request(const Model& model, const StoredLaunch& launch,
                                std::uint64_t gpu_bytes, const Environment& environment) {
  std::int64_t context = launch.context.value_or(0);
  if (context <= 0) context = ollama_number(environment, "OLLAMA_CONTEXT_LENGTH");
  if (context <= 0) context = context_for_gpus(gpu_bytes);
  context = std::max<std::int64_t>(context, launch.projector.empty() ? 4 : 2048);
  const bool is_too_long = model.stated_context > 0 && std::cmp_less(model.stated_context, context);
  return is_too_long ? static_cast<std::int64_t>(model.stated_context) : context;
}

std::int64_t parallel_requests(const Model& model, const Environment& environment) {
  const bool takes_only_one =
      has({"lfm2", "lfm2moe", "mllama", "nemotron_h", "nemotron_h_moe", "nemotron_h_omni", "qwen35",
           "qwen35moe", "qwen3next", "qwen3vl", "qwen3vlmoe"},
          model.architectures.at(0));
  return takes_only_one
             ? 1
             : std::max<std::int64_t>(ollama_number(environment, "OLLAMA_NUM_PARALLEL"), 1);
}

}  // namespace

Strings store_arguments(const Model& model, std::uint64_t gpu_bytes,
                        const Environment& environment) {
  if (!model.launch) return {};
  const StoredLaunch& launch = *model.launch;
  Strings words;
  const auto add = [&](const char* option, const auto& value) {
    words.insert(words.end(), {option, fmt::to_string(value)});
  };
  const std::int64_t requests = parallel_requests(model, environment);
  add("--ctx-size", context_of_request(model, launch, gpu_bytes, environment) * requests);
  add("--parallel", requests);
  // This keeps the server from parsing a template that goes unused.
  if (launch.renders_chats) add("--chat-template", "chatml");
  if (!launch.projector.empty()) add("--mmproj", launch.projector);
  for (const std::string& adapter : launch.adapters) add("--lora", adapter);
  if (launch.uses_draft() && launch.draft.size() == 1) {
    add("--spec-type", launch.draft_architecture == "dflash" ? "draft-dflash" : "draft-mtp");
    add("--spec-draft-n-max", launch.draft_tokens.value_or(ollamas_draft_tokens));
    add("--spec-draft-model", launch.draft[0]);
  }
  const std::string cache_type = lower_case(ollama_setting(environment, "OLLAMA_KV_CACHE_TYPE"));
  if (!cache_type.empty()) {
    add("--cache-type-k", cache_type);
    add("--cache-type-v", cache_type);
  }
  if (launch.batch && *launch.batch > 0) {
    add("--batch-size", *launch.batch);
    add("--ubatch-size", *launch.batch);
  }
  if (launch.gpu_layers && *launch.gpu_layers >= 0) add("--n-gpu-layers", *launch.gpu_layers);
  return words;
}

bool is_stores_build(const std::string& library) {
  return parent_folder(real_path(library)).ends_with("/lib/ollama");
}

bool may_need_stores_build(const Model& model) {
  return is_ollama_digest(file_name(model.path)) &&
         std::ranges::any_of(model.architectures, is_translated_by_ollama);
}

// Its build also fills in the type of an old LLaVA projector.
bool may_be_about_stores_form(const Model& model, const Diagnosis& refusal) {
  return refusal.cause != Cause::too_large && refusal.cause != Cause::invalid_argument &&
         (may_need_stores_build(model) ||
          (model.launch && contains(refusal.summary, "projector type")));
}

bool is_about_stores_option(const Diagnosis& refusal) {
  return refusal.cause == Cause::invalid_argument && contains(refusal.culprit, "--spec-");
}

}  // namespace archreg
