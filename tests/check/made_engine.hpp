// An engine that is a pure function, for the searches to be tried on.
#pragma once

#include <fmt/format.h>

#include "check/search/fit_search.hpp"
#include "check/search/fix_search.hpp"

namespace archreg::made {

inline constexpr double gibibyte = 1 << 30;

inline const FixGuide& guide() {
  static const FixGuide parsed = parse_fix_guide(R"(
command: [made, serve]
context: [--context]
concurrency: [--requests]
usual_concurrency: 16
splits: [[--tensor-size, -t], [--pipeline-size]]
fit_may_change: [--dtype, --requests, --memory-fraction]
renamed:
  --old-quiet: [--not-here, --quiet]
  --old-scale: ['--overrides {"scale":$VALUE}']
  --old-backend: [--backend $VALUE]
  --old-name: [MADE_NAME=$VALUE]
  --old-context: [--context $VALUE]
  --quite: []
synonyms: {fp16: [half]}
never: [--trust-code, '--loader dummy', 'MADE_SKIP_*']
kept: [--certificate]
costs:
  '--dtype *': It runs in $VALUE.
)",
                                                 "made");
  return parsed;
}

struct Engine {
  double weights = 15;           // GiB
  double cache_per_token = 128;  // KiB
  std::uint64_t context = 131072;
  std::uint64_t heads = 32;
  std::optional<std::uint64_t> device_count;
  std::optional<Gpu> host_gpu;
  bool has_broken_files = false;
  bool lacks_feature = false;
  bool can_pipeline = true;
  bool is_for_cpu = false;
  bool takes_any_cache = false;
  Strings tries;  // For any fault.
  Strings savings;
  Environment environment;
  Allowances allowances;

  Trial operator()(const LaunchAttempt& attempt) const {
    Trial trial{attempt};
    trial.rehearsal.leads = {.options = options(), .tries = tries, .savings = savings};
    trial.rehearsal.memory.model_context_length = context;
    trial.rehearsal.memory.device_count = device_count;
    const Gpu gpu = attempt.gpu.value_or(host_gpu.value_or(usual_gpu()));
    if (!is_for_cpu) trial.rehearsal.gpu = {gpu.name, gpu.memory_bytes, !attempt.gpu && !host_gpu};
    Settings settings;
    std::optional<Diagnosis> fault = parse(attempt, settings);
    if (!fault) fault = configure(attempt, gpu, settings);
    Stage stage = Stage::config;
    if (!fault && has_broken_files) {
      stage = Stage::weights;
      fault = {
          .cause = Cause::incomplete_model, .summary = "A shard is cut.", .remedy = "Download it."};
    }
    if (!fault) {
      stage = Stage::memory;
      fault = size(gpu, settings, trial.rehearsal);
    }
    Findings findings;
    if (trial.rehearsal.close_call) {
      trial.rehearsal[stage] = {.state = StageState::not_judged, .is_too_close = true};
      findings.close_call = trial.rehearsal.close_call;
    } else if (fault) {
      for (const Stage each : all_stages) {
        if (each >= stage)
          trial.rehearsal[each].state = each == stage ? StageState::failed : StageState::skipped;
      }
      findings.objections.push_back({fault->status(), fault});
    }
    if (trial.rehearsal.gpu.is_assumed)
      findings.warnings.push_back(
          {.cause = Cause::no_device, .summary = "No GPU.", .remedy = "Name one."});
    findings.stages = trial.rehearsal.stages;
    trial.verdict = verdict_on(findings, allowances);
    return trial;
  }

 private:
  using Settings = std::map<std::string, std::string>;

  static Strings options() {
    return {"--context 1",           "--requests 1",        "-t,--tensor-size 1",
            "--pipeline-size 1",     "--memory-fraction 1", "--dtype 1 auto,half,bfloat16",
            "--loader 1 auto,dummy", "--rank 1 8,16,64",    "--overrides 1",
            "--backend 1",           "--quiet 0",           "--no-quiet 0",
            "--enable-logging 0",    "--eager 0",           "--odd 0",
            "--trust-code 0",        "--api-key 1",         "--certificate 1"};
  }

  static Diagnosis bad(const std::string& culprit, const std::string& summary) {
    return {.cause = Cause::invalid_argument, .culprit = culprit, .summary = summary};
  }

  static std::optional<Diagnosis> parse(const LaunchAttempt& attempt, Settings& settings) {
    const Strings& words = attempt.arguments;
    const Strings known = options();
    for (std::size_t index = 0; index < words.size(); ++index) {
      const std::string flag = words[index] == "-t" ? "--tensor-size" : words[index];
      const auto option = std::ranges::find_if(known, [&](const std::string& each) {
        return split(split(each, " ")[0], ",").back() == flag;
      });
      if (option == known.end()) return bad(flag, "Unknown: " + flag);
      const Strings fields = split(*option, " ");
      if (fields[1] == "1" && ++index == words.size()) return bad(flag, "No value: " + flag);
      const std::string& value = settings[flag] = words[index];
      const bool is_count =
          has({"--context", "--requests", "--tensor-size", "--pipeline-size"}, flag);
      if ((fields.size() > 2 && !has(split(fields[2], ","), value)) ||
          (is_count && parse_number<unsigned>(value).value_or(0) == 0) ||
          (flag == "--overrides" && !value.starts_with("{\"")) || flag == "--certificate") {
        return bad(flag, fmt::format("Bad: {} {}", flag, value));
      }
    }
    return std::nullopt;
  }

  static double number(const Settings& settings, const char* flag, double usual) {
    return settings.contains(flag) ? parse_number<double>(settings.at(flag)).value_or(-1) : usual;
  }

  std::optional<Diagnosis> configure(const LaunchAttempt& attempt, const Gpu& gpu,
                                     const Settings& settings) const {
    const auto changed = attempt.variables.find("MADE_PORT");
    const auto port =
        changed != attempt.variables.end() ? changed->second : environment.find("MADE_PORT");
    if (port && !parse_number<int>(*port))
      return Diagnosis{
          .cause = Cause::environment, .culprit = "MADE_PORT", .summary = "Bad: " + *port};
    if (const double share = number(settings, "--memory-fraction", 0.9); share <= 0 || share > 1)
      return bad("", "memory_fraction must be at most 1, not " + settings.at("--memory-fraction"));
    if (number(settings, "--context", 1) > static_cast<double>(context))
      return bad("--context " + settings.at("--context"), "Too long: " + settings.at("--context"));
    const auto tensor = static_cast<std::uint64_t>(number(settings, "--tensor-size", 1));
    const auto pipeline = static_cast<std::uint64_t>(number(settings, "--pipeline-size", 1));
    if (tensor * pipeline > device_count.value_or(UINT64_MAX))
      return bad("--tensor-size", fmt::format("{} ranks", tensor * pipeline));
    if (heads % tensor != 0) return bad(fmt::format("--tensor-size {}", tensor), "Heads");
    if (pipeline > 1 && !can_pipeline) return bad("--pipeline-size", "No pipeline");
    if (gpu.major < 8 && (!settings.contains("--dtype") || settings.at("--dtype") != "half"))
      return Diagnosis{.cause = Cause::unsupported_feature,
                       .culprit = "bfloat16",
                       .summary = "Old GPU",
                       .tries = {"--dtype half"}};
    if (settings.contains("--backend"))
      return Diagnosis{.cause = Cause::unsupported_feature,
                       .culprit = upper_case(settings.at("--backend")),
                       .summary = "No kernel"};
    if (settings.contains("--odd") || lacks_feature)
      return Diagnosis{.cause = Cause::unsupported_feature, .summary = "Not implemented"};
    return std::nullopt;
  }

  std::optional<Diagnosis> size(const Gpu& gpu, const Settings& settings,
                                Rehearsal& rehearsal) const {
    const double count =
        number(settings, "--tensor-size", 1) * number(settings, "--pipeline-size", 1);
    const double usable =
        static_cast<double>(gpu.memory_bytes) * number(settings, "--memory-fraction", 0.9);
    const double tokens = number(settings, "--context", static_cast<double>(context));
    const double per_token = cache_per_token * 1024 / count;
    const double error = gibibyte / 2;
    const double room = usable - weights * gibibyte / count - gibibyte;
    const auto whole = [](double figure) {
      return static_cast<std::uint64_t>(std::max(figure, 0.0));
    };
    MemoryNeed& memory = rehearsal.memory;
    memory.weights_bytes = whole(weights * gibibyte / count);
    memory.kv_bytes = whole(tokens * per_token);
    memory.context_length = whole(tokens);
    memory.devices = whole(count);
    memory.device_bytes = gpu.memory_bytes;
    memory.usable_bytes = whole(usable);
    memory.runtime_bytes = whole(gibibyte);
    memory.error_bytes = whole(error);
    memory.kv_available_bytes = static_cast<std::int64_t>(room);
    memory.kv_tokens = whole(room / per_token);
    if (room > error)
      memory.max_context_length = std::min(context, whole((room - error) / per_token));
    if (takes_any_cache) {
      memory.most_usable_bytes = whole(static_cast<double>(gpu.memory_bytes) * 0.98);
      memory.least_kv_bytes = memory.kv_bytes;
      rehearsal.leads.tries = {"--memory-fraction 0.98"};
      if (room > error) return std::nullopt;
    }
    if (tokens * per_token > room + error)
      return Diagnosis{.cause = Cause::too_large, .summary = "No room."};
    if (tokens * per_token > room - error)
      rehearsal.close_call = {.cause = Cause::not_judged,
                              .summary = "Close.",
                              .facts = {{"available_bytes", std::int64_t{0}}}};
    return std::nullopt;
  }
};

// Words are parted by spaces, and "~" is a space inside one.
inline Strings words_of(const std::string& line) {
  Strings words = split(line, " ");
  for (std::string& word : words) word = replace_all(word, "~", " ");
  return words;
}

inline FixSearch fix_for(const Engine& engine, const std::string& line, const char* gpu = "H100",
                         std::size_t most_rehearsals = SIZE_MAX) {
  Trials trials{
      engine({words_of(line), {}, gpu != nullptr ? std::optional(parse_gpu(gpu)) : std::nullopt})};
  for (;;) {
    FixSearch search = search_for_fix(trials, guide(), engine.environment);
    if (!search.next || search.rehearsals == most_rehearsals) return search;
    trials.push_back(engine(*search.next));
  }
}

// The plans point into `trials`.
inline std::vector<FitPlan> plans_for(const Engine& engine, const FitQuestion& question,
                                      Trials& trials, std::size_t most_rounds = SIZE_MAX) {
  for (std::size_t round = 0;; ++round) {
    FitSearch search = search_for_fit(question, trials, guide(), engine.environment);
    if (search.next.empty() || round == most_rounds) return std::move(search.plans);
    for (const LaunchAttempt& each : search.next) trials.push_back(engine(each));
  }
}

}  // namespace archreg::made
