// A header-only C++17 wrapper of libarchreg.
#ifndef ARCHREG_ARCHREG_HPP
#define ARCHREG_ARCHREG_HPP

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <archreg/archreg.h>

namespace archreg {
inline namespace v0 {

// Wrong settings, archreg's own trouble, or a cancelled call. A plugin's failure is an Answer.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Status {
  supported = ARCHREG_SUPPORTED,
  failed = ARCHREG_FAILED,
  undetermined = ARCHREG_UNDETERMINED,
  unsupported = ARCHREG_UNSUPPORTED,
};

enum class Verdict {
  none = ARCHREG_VERDICT_NONE,
  starts = ARCHREG_VERDICT_STARTS,
  refused = ARCHREG_VERDICT_REFUSED,
  serves_wrongly = ARCHREG_VERDICT_SERVES_WRONGLY,
  not_judged = ARCHREG_VERDICT_NOT_JUDGED,
};

// A launch that was rehearsed, with its secrets masked.
struct Fix {
  std::vector<std::string> arguments;  // All of the engine's own, but for the model.
  std::map<std::string, std::optional<std::string>> environment;  // One with no value is unset.
  std::string command;                                            // For a shell.
  std::vector<std::string> costs;
  bool proven = false;
  std::vector<std::string> secret_variables;  // The command needs these to be set.
};

struct Diagnosis {
  std::string cause;
  std::string culprit;  // Empty if the evidence names none.
  std::string summary;
  std::string remedy;
  bool proven = false;
  bool is_warning = false;
  // The initialisers spare older callers a warning about missing fields.
  std::optional<Fix> fix = std::nullopt;
  std::vector<Diagnosis> other_faults = {};  // The fix cures these too.
  std::string search = {};  // How the search for a fix ended; empty if there was none.
};

enum class Stage {
  config = ARCHREG_STAGE_CONFIG,
  tokenizer = ARCHREG_STAGE_TOKENIZER,
  build = ARCHREG_STAGE_BUILD,
  weights = ARCHREG_STAGE_WEIGHTS,
  memory = ARCHREG_STAGE_MEMORY,
  serving = ARCHREG_STAGE_SERVING,
};

enum class StageState {
  not_rehearsed = ARCHREG_STATE_NOT_REHEARSED,
  passed = ARCHREG_STATE_PASSED,
  warned = ARCHREG_STATE_WARNED,
  failed = ARCHREG_STATE_FAILED,
  skipped = ARCHREG_STATE_SKIPPED,
  not_judged = ARCHREG_STATE_NOT_JUDGED,
};

// Bytes are those of one device. What the engine does not report is absent.
struct Memory {
  std::optional<uint64_t> weights_bytes;
  std::optional<uint64_t> kv_bytes_per_token;
  std::optional<uint64_t> kv_bytes;
  std::optional<uint64_t> context_length;
  std::optional<uint64_t> devices;
  std::optional<uint64_t> device_bytes;
  std::optional<uint64_t> usable_bytes;
  std::optional<uint64_t> activation_bytes;
  std::optional<uint64_t> runtime_bytes;
  std::optional<uint64_t> kv_tokens;
  std::optional<uint64_t> max_context_length;
  std::optional<uint64_t> error_bytes;
  std::optional<uint64_t> needed_bytes;
  std::optional<uint64_t> host_free_bytes;
  std::optional<uint64_t> shared_memory_bytes;
  std::optional<int64_t> kv_available_bytes;
  std::optional<uint64_t> model_context_length;
  std::optional<uint64_t> device_count;
  std::optional<uint64_t> most_usable_bytes;
  std::optional<uint64_t> least_kv_bytes;
};

// How a model starts on the fewest GPUs of one kind.
struct Plan {
  std::string device;
  uint64_t devices = 0;  // With 0 it has no launch, and a diagnosis.
  std::optional<Fix> launch;
  uint64_t context_length = 0;
  uint64_t kv_tokens = 0;
  Memory memory;
  std::optional<Diagnosis> diagnosis;
  std::string plugin;
  std::vector<std::string> notes;
};

namespace detail {

inline std::string text(const char* value) { return value != nullptr ? value : ""; }

template <typename Owner>
std::vector<std::string> texts(const Owner* owner, const char* (*getter)(const Owner*, size_t)) {
  std::vector<std::string> items;
  while (const char* item = getter(owner, items.size())) items.emplace_back(item);
  return items;
}

template <typename Owner>
Memory memory_of(const Owner* owner, bool (*get)(const Owner*, archreg_memory_figure, uint64_t*),
                 bool (*get_room)(const Owner*, int64_t*)) {
  const auto told = [&](archreg_memory_figure figure) {
    uint64_t value = 0;
    return get(owner, figure, &value) ? std::optional<uint64_t>(value) : std::nullopt;
  };
  int64_t room = 0;
  const bool tells_room = get_room(owner, &room);
  return {told(ARCHREG_MEMORY_WEIGHTS_BYTES),
          told(ARCHREG_MEMORY_KV_BYTES_PER_TOKEN),
          told(ARCHREG_MEMORY_KV_BYTES),
          told(ARCHREG_MEMORY_CONTEXT_LENGTH),
          told(ARCHREG_MEMORY_DEVICES),
          told(ARCHREG_MEMORY_DEVICE_BYTES),
          told(ARCHREG_MEMORY_USABLE_BYTES),
          told(ARCHREG_MEMORY_ACTIVATION_BYTES),
          told(ARCHREG_MEMORY_RUNTIME_BYTES),
          told(ARCHREG_MEMORY_KV_TOKENS),
          told(ARCHREG_MEMORY_MAX_CONTEXT_LENGTH),
          told(ARCHREG_MEMORY_ERROR_BYTES),
          told(ARCHREG_MEMORY_NEEDED_BYTES),
          told(ARCHREG_MEMORY_HOST_FREE_BYTES),
          told(ARCHREG_MEMORY_SHARED_MEMORY_BYTES),
          tells_room ? std::optional<int64_t>(room) : std::nullopt,
          told(ARCHREG_MEMORY_MODEL_CONTEXT_LENGTH),
          told(ARCHREG_MEMORY_DEVICE_COUNT),
          told(ARCHREG_MEMORY_MOST_USABLE_BYTES),
          told(ARCHREG_MEMORY_LEAST_KV_BYTES)};
}

inline std::optional<Fix> fix_of(const archreg_fix* plain) {
  if (plain == nullptr) return std::nullopt;
  Fix fix{texts(plain, archreg_fix_argument), {},
          text(archreg_fix_command(plain)),   texts(plain, archreg_fix_cost),
          archreg_fix_is_proven(plain),       texts(plain, archreg_fix_secret_variable)};
  const char* value = nullptr;
  while (const char* name = archreg_fix_variable(plain, fix.environment.size(), &value))
    fix.environment[name] = value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  return fix;
}

inline std::optional<Diagnosis> diagnosis_of(const archreg_diagnosis* plain) {
  if (archreg_diagnosis_cause(plain) == nullptr) return std::nullopt;
  std::vector<Diagnosis> others;
  while (auto other = diagnosis_of(archreg_diagnosis_other_fault(plain, others.size())))
    others.push_back(std::move(*other));
  return Diagnosis{archreg_diagnosis_cause(plain),         text(archreg_diagnosis_culprit(plain)),
                   text(archreg_diagnosis_summary(plain)), text(archreg_diagnosis_remedy(plain)),
                   archreg_diagnosis_is_proven(plain),     archreg_diagnosis_is_warning(plain),
                   fix_of(archreg_diagnosis_fix(plain)),   std::move(others),
                   text(archreg_diagnosis_search(plain))};
}

}  // namespace detail

class Answer {
 public:
  // Takes ownership. Throws Error if it is one.
  explicit Answer(archreg_answer* answer) : handle_(answer, archreg_answer_free) {
    if (const char* error = archreg_answer_error(answer)) throw Error(error);
  }

  Status status() const { return static_cast<Status>(archreg_answer_status(get())); }
  bool is_supported() const { return status() == Status::supported; }
  Verdict verdict() const { return static_cast<Verdict>(archreg_answer_verdict(get())); }
  std::vector<std::string> allowed() const { return detail::texts(get(), archreg_answer_allowed); }
  std::string json() const { return archreg_answer_json(get()); }
  std::string architecture() const { return detail::text(archreg_answer_architecture(get())); }
  std::string plugin() const { return detail::text(archreg_answer_plugin(get())); }

  std::optional<Diagnosis> diagnosis() const {
    return detail::diagnosis_of(archreg_answer_diagnosis(get()));
  }

  std::vector<std::string> suggestions() const {
    return detail::texts(get(), archreg_answer_suggestion);
  }

  // From `fit`: one for each engine and device.
  std::vector<Plan> plans() const {
    std::vector<Plan> all;
    while (const archreg_plan* plan = archreg_answer_plan(get(), all.size())) {
      all.push_back(
          {detail::text(archreg_plan_device(plan)), archreg_plan_devices(plan),
           detail::fix_of(archreg_plan_launch(plan)), archreg_plan_context_length(plan),
           archreg_plan_kv_tokens(plan),
           detail::memory_of(plan, archreg_plan_get_memory, archreg_plan_get_kv_available),
           detail::diagnosis_of(archreg_plan_diagnosis(plan)),
           detail::text(archreg_plan_plugin(plan)), detail::texts(plan, archreg_plan_note)});
    }
    return all;
  }

  // These four tell of a rehearsal.
  StageState stage(Stage which) const {
    return static_cast<StageState>(archreg_answer_stage(get(), static_cast<archreg_stage>(which)));
  }
  std::string stage_reason(Stage which) const {
    return detail::text(archreg_answer_stage_reason(get(), static_cast<archreg_stage>(which)));
  }
  std::string device() const { return detail::text(archreg_answer_device(get())); }
  Memory memory() const {
    return detail::memory_of(get(), archreg_answer_get_memory, archreg_answer_get_kv_available);
  }

  // Capabilities. Nothing if the plugin does not report one, or it has another type.
  std::optional<bool> get_bool(const std::string& name) const {
    return read(archreg_answer_get_bool, name);
  }
  std::optional<int64_t> get_integer(const std::string& name) const {
    return read(archreg_answer_get_integer, name);
  }
  std::optional<double> get_number(const std::string& name) const {
    return read(archreg_answer_get_number, name);
  }
  std::optional<std::string> get_string(const std::string& name) const {
    const char* value = archreg_answer_get_string(get(), name.c_str());
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }
  std::vector<std::string> get_list(const std::string& name) const {
    std::vector<std::string> items;
    while (const char* item = archreg_answer_get_item(get(), name.c_str(), items.size())) {
      items.emplace_back(item);
    }
    return items;
  }

 private:
  const archreg_answer* get() const { return handle_.get(); }

  template <typename T>
  std::optional<T> read(bool (*getter)(const archreg_answer*, const char*, T*),
                        const std::string& name) const {
    T value{};
    return getter(get(), name.c_str(), &value) ? std::optional<T>(value) : std::nullopt;
  }

  std::shared_ptr<archreg_answer> handle_;
};

// Copies share one token.
class CancelToken {
 public:
  CancelToken() : handle_(archreg_cancel_token_new(), archreg_cancel_token_free) {
    if (!handle_) throw Error("out of memory or descriptors");
  }
  void cancel() const { archreg_cancel(get()); }
  archreg_cancel_token* get() const { return handle_.get(); }

 private:
  std::shared_ptr<archreg_cancel_token> handle_;
};

struct Request {
  std::vector<std::string> require;
  std::string plugin;
  std::optional<CancelToken> cancel;
};

// How a model is to be started.
struct Launch {
  std::vector<std::string> arguments;  // The engine's own.
  std::string device;
  uint64_t memory_budget = 0;  // Bytes on each device.
  uint64_t devices = 0;        // How many GPUs there are.
};

// What a model is to be planned for.
struct Workload {
  std::vector<std::string> devices;         // None for this host's GPU, or a few common ones.
  uint64_t context_length = 0;              // 0 for the model's own.
  uint64_t concurrency = 1;                 // Requests of that length at once.
  std::vector<std::string> arguments = {};  // The engine's own, which every plan keeps.
};

// Thread-safe.
class Client {
 public:
  Client() : handle_(archreg_open(nullptr), archreg_close) {}
  explicit Client(const std::string& options_json)
      : handle_(archreg_open(options_json.c_str()), archreg_close) {}

  Answer query(const std::string& architecture, const Request& request = {}) const {
    return ask(request, [&](const archreg_request* plain) {
      return archreg_query_with(handle_.get(), architecture.c_str(), plain);
    });
  }

  // Whether the model will start. `model` is named as for `archreg check`.
  Answer check(const std::string& model, const Request& request = {}) const {
    return ask(request, [&](const archreg_request* plain) {
      return archreg_check(handle_.get(), model.c_str(), plain);
    });
  }

  // The same for a launch.
  Answer rehearse(const std::string& model, const Launch& launch = {},
                  const Request& request = {}) const {
    const std::vector<const char*> arguments = c_list(launch.arguments);
    const archreg_launch terms{sizeof(archreg_launch), arguments.data(), launch.device.c_str(),
                               launch.memory_budget, launch.devices};
    return ask(request, [&](const archreg_request* plain) {
      return archreg_rehearse(handle_.get(), model.c_str(), &terms, plain);
    });
  }

  // For each device, the fewest of them and the arguments with which the model starts. The answer
  // is supported if any has a plan.
  Answer fit(const std::string& model, const Workload& workload = {},
             const Request& request = {}) const {
    const std::vector<const char*> devices = c_list(workload.devices);
    const std::vector<const char*> arguments = c_list(workload.arguments);
    const archreg_workload terms{sizeof(archreg_workload), devices.data(), workload.context_length,
                                 workload.concurrency, arguments.data()};
    return ask(request, [&](const archreg_request* plain) {
      return archreg_fit(handle_.get(), model.c_str(), &terms, plain);
    });
  }

  Answer check_config(const std::string& config_json, const Request& request = {}) const {
    return ask(request, [&](const archreg_request* plain) {
      return archreg_check_config(handle_.get(), config_json.data(), config_json.size(), plain);
    });
  }

  std::string list_json(const Request& request = {}) const {
    return ask(request,
               [&](const archreg_request* plain) { return archreg_list(handle_.get(), plain); })
        .json();
  }

 private:
  static std::vector<const char*> c_list(const std::vector<std::string>& texts) {
    std::vector<const char*> list(texts.size() + 1);
    for (size_t i = 0; i < texts.size(); ++i) list[i] = texts[i].c_str();
    return list;
  }

  template <typename Call>
  static Answer ask(const Request& request, Call call) {
    const std::vector<const char*> require = c_list(request.require);
    const archreg_request plain{sizeof(archreg_request), require.data(), request.plugin.c_str(),
                                request.cancel ? request.cancel->get() : nullptr};
    return Answer(call(&plain));
  }

  std::unique_ptr<archreg_client, void (*)(archreg_client*)> handle_;
};

}  // namespace v0
}  // namespace archreg

#endif
