#include "check/ollama_start.hpp"

#include <fmt/format.h>

#include <charconv>

#include "model/ollama_layers.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

constexpr std::int64_t ollamas_shortest_context = 4096;
constexpr std::int64_t ollamas_draft_tokens = 4;

bool is_bundled_with_ollama(const Plugin& plugin) {
  return plugin.is_engine() && has(plugin.manifest->bundled_with, "ollama");
}

bool is_ollamas_build(const Plugin& engine) {
  return parent_folder(real_path(engine.path)).ends_with("/lib/ollama");
}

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

std::int64_t context_for_gpus(const RehearsalTerms& terms) {
  const std::uint64_t each = terms.gpu ? terms.memory_budget.value_or(terms.gpu->memory_bytes) : 0;
  const std::uint64_t gibibytes = (each * terms.devices.value_or(1)) >> 30;
  if (gibibytes >= 47) return 262'144;
  return gibibytes >= 23 ? 32'768 : ollamas_shortest_context;
}

std::int64_t context_of_request(const Model& model, const OllamaLaunch& launch,
                                const RehearsalTerms& terms, const Environment& environment) {
  std::int64_t context = launch.context.value_or(0);
  if (context <= 0) context = ollama_number(environment, "OLLAMA_CONTEXT_LENGTH");
  if (context <= 0) context = context_for_gpus(terms);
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

bool uses_draft(const OllamaLaunch& launch) {
  return !launch.draft.empty() && launch.draft_tokens.value_or(ollamas_draft_tokens) > 0;
}

bool is_about_files(const Diagnosis& refusal) {
  return refusal.cause != Cause::too_large && refusal.cause != Cause::invalid_argument;
}

// Ollama's build also fills in the type of an old LLaVA projector.
bool may_be_about_ollamas_form(const Model& model, const Diagnosis& refusal) {
  return is_about_files(refusal) &&
         (may_need_ollamas_build(model) || contains(refusal.summary, "unknown projector type"));
}

// Why this refusal need not be Ollama's; empty if it would be.
std::string doubt_about(const Diagnosis& refusal, const Model& model, const Plugin& engine,
                        const Strings& arguments) {
  if (is_ollamas_build(engine)) return "";
  if (may_be_about_ollamas_form(model, refusal))
    return "Ollama's own build translates such files as it loads them";
  const bool is_about_flag =
      refusal.cause == Cause::invalid_argument &&
      std::ranges::any_of(arguments, [&](const std::string& word) {
        return word.starts_with("--spec-") && contains(refusal.culprit, word);
      });
  return is_about_flag ? "this build lacks an option that Ollama gives its own" : "";
}

void leave_chats_to_ollama(Rehearsal& rehearsal) {
  if (!rehearsal.has(Stage::serving) || rehearsal.refusal || rehearsal.breakage) return;
  rehearsal[Stage::serving] = {.state = StageState::skipped,
                               .reason = "Ollama renders this model's chats itself",
                               .is_waived = true};
  rehearsal.serving = {};
  std::erase_if(rehearsal.warnings, is_serving_fault);
}

}  // namespace

Strings ollamas_arguments(const Model& model, const RehearsalTerms& terms,
                          const std::vector<Plugin>& plugins, const Environment& environment) {
  if (!model.ollama || !terms.arguments.empty() ||
      std::ranges::none_of(plugins, is_bundled_with_ollama)) {
    return {};
  }
  const OllamaLaunch& launch = *model.ollama;
  Strings words;
  const auto add = [&](const char* option, const auto& value) {
    words.insert(words.end(), {option, fmt::to_string(value)});
  };
  const std::int64_t requests = parallel_requests(model, environment);
  add("--ctx-size", context_of_request(model, launch, terms, environment) * requests);
  add("--parallel", requests);
  // This keeps the server from parsing a template that goes unused.
  if (launch.renders_chats) add("--chat-template", "chatml");
  if (!launch.projector.empty()) add("--mmproj", launch.projector);
  for (const std::string& adapter : launch.adapters) add("--lora", adapter);
  if (uses_draft(launch) && launch.draft.size() == 1) {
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

void judge_as_ollamas_start(const Model& model, const Strings& arguments, Result& name,
                            Rehearsal& rehearsal) {
  const Plugin& engine = name.source->plugin;
  if (!model.ollama || !is_bundled_with_ollama(engine)) return;
  const OllamaLaunch& launch = *model.ollama;
  const std::string doubt =
      rehearsal.refusal ? doubt_about(*rehearsal.refusal, model, engine, arguments) : "";
  if (!doubt.empty()) {
    return rehearsal.withdraw_blame(
        {.cause = Cause::not_judged,
         .summary = fmt::format("This {} refuses the model, but Ollama may run it: {}.",
                                engine.kind, doubt),
         .remedy = fmt::format("Ask Ollama's own build, with --engine {}=PATH and the path of "
                               "the ollama program.",
                               engine.kind)},
        "only Ollama's own build can tell");
  }
  // A translated name is not in the build's own table.
  if (name.status == Status::unsupported && rehearsal.has_passed(Stage::build)) {
    name.status = Status::supported;
    name.diagnosis.reset();
  }
  if (launch.renders_chats) leave_chats_to_ollama(rehearsal);
  if (uses_draft(launch) && launch.draft.size() > 1 && !rehearsal.refusal && !rehearsal.breakage) {
    rehearsal.breakage = {
        .cause = Cause::not_judged,
        .culprit = launch.draft[0],
        .summary = "The model's draft is split into several files, and was not rehearsed.",
        .remedy = "Try a real start. To go on without knowing, give --allow not-judged."};
  }
}

void explain_ollamas_form(const Model& model, const Plugin& engine, Rehearsal& rehearsal) {
  if (!rehearsal.refusal || !is_bundled_with_ollama(engine) || is_ollamas_build(engine) ||
      !may_need_ollamas_build(model) || !is_about_files(*rehearsal.refusal)) {
    return;
  }
  rehearsal.refusal->remedy = fmt::format(
      "The file is Ollama's, and may be in a form that only its own build loads. Run it with "
      "Ollama, or use a GGUF that was converted for {}.",
      engine.kind);
}

}  // namespace archreg
