/* libarchreg: asks the archreg daemon, or starts the archreg program, and never loads a plugin
 * into the calling process. It installs no signal handler, never forks, and works with SIGCHLD
 * ignored. Every function is thread-safe, except that nothing may be freed while in use.
 *
 * Trouble is an answer too, with the status ARCHREG_ERROR. A function returns null only when
 * memory or descriptors have run out, and the functions that take such a null accept it. */
#ifndef ARCHREG_ARCHREG_H
#define ARCHREG_ARCHREG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct archreg_client archreg_client;
typedef struct archreg_answer archreg_answer;
typedef struct archreg_cancel_token archreg_cancel_token;
/* These are parts of an answer, and live as long as it does. */
typedef struct archreg_diagnosis archreg_diagnosis;
typedef struct archreg_fix archreg_fix;
typedef struct archreg_plan archreg_plan;

typedef enum archreg_status {
  ARCHREG_SUPPORTED = 0,
  ARCHREG_FAILED = 1,
  ARCHREG_UNDETERMINED = 2,
  ARCHREG_UNSUPPORTED = 3,
  ARCHREG_ERROR = 4 /* Wrong settings, archreg's own trouble, or a cancelled call. */
} archreg_status;

typedef enum archreg_verdict {
  ARCHREG_VERDICT_NONE = 0, /* An error, or an answer about a name. */
  ARCHREG_VERDICT_STARTS = 1,
  ARCHREG_VERDICT_REFUSED = 2,
  ARCHREG_VERDICT_SERVES_WRONGLY = 3,
  ARCHREG_VERDICT_NOT_JUDGED = 4
} archreg_verdict;

/* Zero it, then set `size` to sizeof(archreg_request). Fields are only ever appended. */
typedef struct archreg_request {
  size_t size;
  const char* const* require; /* Capabilities; the list ends with a null. */
  const char* plugin;         /* Ask only the plugin with this id. */
  archreg_cancel_token* cancel;
} archreg_request;

/* How a model is to be started. Zero it, then set `size` to sizeof(archreg_launch). */
typedef struct archreg_launch {
  size_t size;
  const char* const* arguments; /* The engine's own; the list ends with a null. */
  const char* device;           /* A GPU to judge for, such as "H100" or "cuda:9.0:80GiB". */
  uint64_t memory_budget;       /* Bytes on each device; 0 for none. */
  uint64_t devices;             /* How many GPUs there are; 0 for the default. */
} archreg_launch;

/* What a model is to be planned for. Zero it, then set `size` to sizeof(archreg_workload). */
typedef struct archreg_workload {
  size_t size;
  const char* const* devices; /* GPUs, ending with a null; none for this host's, or common ones. */
  uint64_t context_length;    /* Tokens; 0 for the model's own. */
  uint64_t concurrency;       /* Requests of that length at once; 0 for one. */
  const char* const*
      arguments; /* The engine's own, which every plan keeps; they end with a null. */
} archreg_workload;

typedef enum archreg_stage {
  ARCHREG_STAGE_CONFIG = 0,
  ARCHREG_STAGE_TOKENIZER = 1,
  ARCHREG_STAGE_BUILD = 2,
  ARCHREG_STAGE_WEIGHTS = 3,
  ARCHREG_STAGE_MEMORY = 4,
  ARCHREG_STAGE_SERVING = 5
} archreg_stage;

typedef enum archreg_stage_state {
  ARCHREG_STATE_NOT_REHEARSED = 0, /* The answer rests on the name, or there is no such stage. */
  ARCHREG_STATE_PASSED = 1,
  ARCHREG_STATE_WARNED = 2,
  ARCHREG_STATE_FAILED = 3,
  ARCHREG_STATE_SKIPPED = 4,
  ARCHREG_STATE_NOT_JUDGED = 5
} archreg_stage_state;

/* Bytes are those of one device. */
typedef enum archreg_memory_figure {
  ARCHREG_MEMORY_WEIGHTS_BYTES = 0,
  ARCHREG_MEMORY_KV_BYTES_PER_TOKEN = 1,
  ARCHREG_MEMORY_KV_BYTES = 2, /* For one sequence of the full context. */
  ARCHREG_MEMORY_CONTEXT_LENGTH = 3,
  ARCHREG_MEMORY_DEVICES = 4,
  ARCHREG_MEMORY_DEVICE_BYTES = 5,
  ARCHREG_MEMORY_USABLE_BYTES = 6,
  ARCHREG_MEMORY_ACTIVATION_BYTES = 7,
  ARCHREG_MEMORY_RUNTIME_BYTES = 8,
  ARCHREG_MEMORY_KV_TOKENS = 9,
  ARCHREG_MEMORY_MAX_CONTEXT_LENGTH = 10,
  ARCHREG_MEMORY_ERROR_BYTES = 11,
  ARCHREG_MEMORY_NEEDED_BYTES = 12,
  ARCHREG_MEMORY_HOST_FREE_BYTES = 13,
  ARCHREG_MEMORY_SHARED_MEMORY_BYTES = 14,
  ARCHREG_MEMORY_MODEL_CONTEXT_LENGTH = 15,
  ARCHREG_MEMORY_DEVICE_COUNT = 16,
  ARCHREG_MEMORY_MOST_USABLE_BYTES = 17,
  ARCHREG_MEMORY_LEAST_KV_BYTES = 18
} archreg_memory_figure;

const char* archreg_version(void);

/* `options_json` is null, or an object with the settings file's keys, which wins over the
 * variables and the file. The environment is copied now. Wrong settings show in the answers. */
archreg_client* archreg_open(const char* options_json);
/* The same for another environment: NAME=VALUE strings that end with a null, or null for this one.
 */
archreg_client* archreg_open_with_environment(const char* options_json,
                                              const char* const* environment);
void archreg_close(archreg_client* client);

/* These wait for as long as the inspection makes progress. `request` may be null. */
archreg_answer* archreg_query(archreg_client* client, const char* architecture);
archreg_answer* archreg_query_with(archreg_client* client, const char* architecture,
                                   const archreg_request* request);
/* Whether the model will start: the engine's start-up is rehearsed, as by `archreg check`. A daemon
 * that keeps no engines warm answers that it was not judged. */
archreg_answer* archreg_check(archreg_client* client, const char* model,
                              const archreg_request* request);
/* The answer for the architecture in the `size` bytes of a config.json. It has no verdict. */
archreg_answer* archreg_check_config(archreg_client* client, const char* config, size_t size,
                                     const archreg_request* request);
/* As archreg_check, for a launch. `launch` may be null. */
archreg_answer* archreg_rehearse(archreg_client* client, const char* model,
                                 const archreg_launch* launch, const archreg_request* request);
/* For each device, the fewest of them and the arguments with which the model starts, as by
 * `archreg fit`. Its status is ARCHREG_SUPPORTED if any device has a plan, ARCHREG_UNSUPPORTED if
 * none can have one, and ARCHREG_UNDETERMINED if one was not judged. `workload` may be null. */
archreg_answer* archreg_fit(archreg_client* client, const char* model,
                            const archreg_workload* workload, const archreg_request* request);
/* Every architecture, in the JSON. Its status is ARCHREG_SUPPORTED unless it is an error. */
archreg_answer* archreg_list(archreg_client* client, const archreg_request* request);

/* An answer outlives its client, and owns every string that it returns. */
void archreg_answer_free(archreg_answer* answer);
const char* archreg_answer_json(const archreg_answer* answer);
archreg_status archreg_answer_status(const archreg_answer* answer);
const char* archreg_answer_error(const archreg_answer* answer); /* Null unless ARCHREG_ERROR. */

archreg_verdict archreg_answer_verdict(const archreg_answer* answer);
/* What the setting `allow` let pass, such as "not-judged". Null past the last one. */
const char* archreg_answer_allowed(const archreg_answer* answer, size_t index);

/* The name that the answer is about; null for a model that states none. */
const char* archreg_answer_architecture(const archreg_answer* answer);

/* The diagnosis that matters most; null or false where there is none. */
const char* archreg_answer_cause(const archreg_answer* answer);
const char* archreg_answer_culprit(const archreg_answer* answer);
const char* archreg_answer_summary(const archreg_answer* answer);
const char* archreg_answer_remedy(const archreg_answer* answer);
bool archreg_answer_is_proven(const archreg_answer* answer);
bool archreg_answer_is_warning(const archreg_answer* answer);

/* Null past the last one. */
const char* archreg_answer_suggestion(const archreg_answer* answer, size_t index);

/* The plugin whose result decided the answer, and its capabilities. The getters return false, or
 * null, if the plugin does not report the capability or it has another type. */
const char* archreg_answer_plugin(const archreg_answer* answer);
bool archreg_answer_get_bool(const archreg_answer* answer, const char* capability, bool* value);
bool archreg_answer_get_integer(const archreg_answer* answer, const char* capability,
                                int64_t* value);
bool archreg_answer_get_number(const archreg_answer* answer, const char* capability, double* value);
const char* archreg_answer_get_string(const archreg_answer* answer, const char* capability);
const char* archreg_answer_get_item(const archreg_answer* answer, const char* capability,
                                    size_t index);

/* The rehearsal by that plugin. A stage that was skipped or not judged has a reason, and the others
 * null. A figure that the engine does not report gives false. The device is null without a GPU. */
archreg_stage_state archreg_answer_stage(const archreg_answer* answer, archreg_stage stage);
const char* archreg_answer_stage_reason(const archreg_answer* answer, archreg_stage stage);
bool archreg_answer_get_memory(const archreg_answer* answer, archreg_memory_figure figure,
                               uint64_t* value);
/* The room for the KV cache, which may be negative. */
bool archreg_answer_get_kv_available(const archreg_answer* answer, int64_t* bytes);
const char* archreg_answer_device(const archreg_answer* answer);

/* The diagnosis that matters most, as a value; null where there is none. */
const archreg_diagnosis* archreg_answer_diagnosis(const archreg_answer* answer);
const char* archreg_diagnosis_cause(const archreg_diagnosis* diagnosis);
const char* archreg_diagnosis_culprit(const archreg_diagnosis* diagnosis);
const char* archreg_diagnosis_summary(const archreg_diagnosis* diagnosis);
const char* archreg_diagnosis_remedy(const archreg_diagnosis* diagnosis);
bool archreg_diagnosis_is_proven(const archreg_diagnosis* diagnosis);
bool archreg_diagnosis_is_warning(const archreg_diagnosis* diagnosis);
/* How the search for a fix ended, such as "found" or "out_of_time"; null if there was none. */
const char* archreg_diagnosis_search(const archreg_diagnosis* diagnosis);
/* The launch that starts, or null. It also cures the other faults, which are null past the last. */
const archreg_fix* archreg_diagnosis_fix(const archreg_diagnosis* diagnosis);
const archreg_diagnosis* archreg_diagnosis_other_fault(const archreg_diagnosis* diagnosis,
                                                       size_t index);

/* A launch that was rehearsed, with its secrets masked. Each list is null past its last item. */
const char* archreg_fix_command(const archreg_fix* fix);                /* For a shell. */
const char* archreg_fix_argument(const archreg_fix* fix, size_t index); /* All but the model. */
/* A variable's name. `value`, unless it is null, gets its value, or null for one to unset. */
const char* archreg_fix_variable(const archreg_fix* fix, size_t index, const char** value);
/* The command takes its secrets from these variables, which the user has to set. */
const char* archreg_fix_secret_variable(const archreg_fix* fix, size_t index);
const char* archreg_fix_cost(const archreg_fix* fix, size_t index);
bool archreg_fix_is_proven(const archreg_fix* fix);

/* archreg_fit gives one for each engine and device; null past the last. A plan has a launch, or
 * else 0 devices and a diagnosis. A figure that is not known is 0. */
const archreg_plan* archreg_answer_plan(const archreg_answer* answer, size_t index);
const char* archreg_plan_plugin(const archreg_plan* plan);
const char* archreg_plan_device(const archreg_plan* plan);
uint64_t archreg_plan_devices(const archreg_plan* plan);
uint64_t archreg_plan_context_length(const archreg_plan* plan);
uint64_t archreg_plan_kv_tokens(const archreg_plan* plan);
const char* archreg_plan_note(const archreg_plan* plan, size_t index); /* Null past the last. */
const archreg_fix* archreg_plan_launch(const archreg_plan* plan);
const archreg_diagnosis* archreg_plan_diagnosis(const archreg_plan* plan);
bool archreg_plan_get_memory(const archreg_plan* plan, archreg_memory_figure figure,
                             uint64_t* value);
bool archreg_plan_get_kv_available(const archreg_plan* plan, int64_t* bytes);

/* Cancelling ends the calls that hold the token, now or later. It is async-signal-safe. */
archreg_cancel_token* archreg_cancel_token_new(void);
void archreg_cancel(archreg_cancel_token* token);
void archreg_cancel_token_free(archreg_cancel_token* token);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
