/* Runs inside llama-server, before its main function. The server then starts in its usual way,
 * but hollow, without a network and without writing, and gets its first requests. */
#include "in_server.h"

#include <dlfcn.h>
#include <link.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends.h"
#include "first_requests.h"
#include "memory.h"
#include "ordered_log.h"
#include "own_client.h"
#include "relay.h"
#include "server_setup.h"
#include "stages.h"
#include "template_watch.h"
#include "witness.h"

static const archreg_rehearsal* rehearsal;
static void (*real_wait)(void* condition, void* lock);

static void report_hidden_devices(void) {
  if (has_hidden_a_device()) relay(DEVICE_HIDDEN);
}

static void stop(int code) {
  (void)code; /* The worker tells it from the refusal. */
  report_hidden_devices();
  relay(CONCLUDED);
  _exit(0);
}

static void* serve_and_stop(void* unused) {
  send_first_requests(rehearsal, started_context());
  stop(0);
  return unused;
}

/* Once there is a context, the main thread waits for nothing but requests. Unlike the line in the
 * log that says so, this does not depend on the arguments. */
static void serve_if_idle(void) {
  static bool is_serving;
  if (gettid() != getpid() || is_serving || !has_context()) return;
  is_serving = true;
  stop_watching_template();
  const int code = report_start();
  if (code != 0) stop(code);
  pthread_t client = 0;
  if (pthread_create(&client, NULL, serve_and_stop, NULL) == 0) return;
  rehearsal->end_stage("serving", "interrupted", SHORTAGE);
  stop(0);
}

static void wait_on(void* condition, void* lock) {
  notice_wait(condition);
  serve_if_idle();
  real_wait(condition, lock);
}

static int wait_until(pthread_cond_t* condition, pthread_mutex_t* lock,
                      const struct timespec* deadline) {
  serve_if_idle();
  return pthread_cond_timedwait(condition, lock, deadline);
}

static int wait_by_clock(pthread_cond_t* condition, pthread_mutex_t* lock, clockid_t clock,
                         const struct timespec* deadline) {
  serve_if_idle();
  return pthread_cond_clockwait(condition, lock, clock, deadline);
}

/* No name is looked up, since that would ask a name server. */
static int resolve_locally(const char* host, const char* service, const struct addrinfo* hints,
                           struct addrinfo** addresses) {
  (void)host;
  struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  if (hints) numeric.ai_socktype = hints->ai_socktype;
  return getaddrinfo("127.0.0.1", service, &numeric, addresses);
}

static int stop_at_connection(void) {
  judge_nothing(rehearsal, "these arguments make llama-server download a file or call a server");
  stop(0);
  return -1;
}

/* The server would answer these by exiting with 0, as if its arguments had told it to. */
static int handle_signal(int number, const struct sigaction* action, struct sigaction* before) {
  return sigaction(number, number == SIGINT || number == SIGTERM ? NULL : action, before);
}

static bool is_below(const char* path, const char* folder) {
  return strncmp(path, folder, strlen(folder)) == 0;
}

/* Options name logs to write, and templates or grammars to read. The answer depends on those. */
static FILE* open_file(const char* path, const char* mode) {
  if (strpbrk(mode, "wa+")) return fopen("/dev/null", mode);
  const bool is_system =
      is_below(path, "/proc/") || is_below(path, "/sys/") || is_below(path, "/dev/");
  const bool is_skeleton = strcasestr(path, ".gguf") || strcmp(path, rehearsal->model_path) == 0;
  if (!is_system && !is_skeleton) rehearsal->depend_on_file(path);
  return fopen(path, mode);
}

static int report_library(struct dl_phdr_info* object, size_t size, void* own_name) {
  (void)size;
  const char* path = object->dlpi_name;
  if (*path == '/' && strcmp(path, own_name) != 0) rehearsal->depend_on_file(path);
  return 0;
}

static const redirection server_calls[] = {
    {"llama_model_load_from_file", load_model, .is_needed = true},
    {"llama_init_from_model", create_context, .is_needed = true},
    {"llama_free", free_context, .is_needed = true},
    {"llama_log_set", return_log, .is_needed = true},
    /* Builds wait in one of three ways. In any other, the rehearsal runs into its deadline. */
    {"_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE", wait_on, &real_wait},
    {"pthread_cond_timedwait", wait_until},
    {"pthread_cond_clockwait", wait_by_clock},
    {"bind", do_nothing, .is_needed = true},
    {"listen", do_nothing, .is_needed = true},
    {"getaddrinfo", resolve_locally},
    {"connect", stop_at_connection},
    {"fopen", open_file},
    {"fopen64", open_file},
    {"sigaction", handle_signal},
};

static void redirect_server(void) {
  /* The first builds with --fit had it in the library, where a call of its own does not count. */
  const bool is_fitted_outside = can_fit_to_memory() && !engine_function("llama_params_fit");
  const redirection further_calls[] = {
      {"llama_log_get", lend_log, .is_needed = is_fitted_outside},
      {"llama_adapter_lora_init", load_adapter},
      {"mtmd_init_from_file", load_projector},
  };
  redirect_all_calls(server_calls, COUNT(server_calls));
  redirect_all_calls(further_calls, COUNT(further_calls));
}

/* The server would do so later, but which hardware it gets depends on the backends that it has. */
static void load_backends(void) {
  static const redirection loading[] = {{"ggml_backend_load_all", do_nothing}};
  ENGINE_FUNCTION(void, ggml_backend_load_all, void);
  ggml_backend_load_all();
  redirect_all_calls(loading, COUNT(loading));
}

/* glibc gives a constructor the program's arguments. */
__attribute__((constructor)) static void follow_server(int count, const char* const* words) {
  const char* descriptor = getenv(RELAY_VARIABLE);
  const char* library_path = getenv(LIBRARY_VARIABLE);
  const char* model_path = getenv(MODEL_VARIABLE);
  if (count == 0 || !descriptor || !library_path || !model_path) return;
  rehearsal = open_relay((int)strtol(descriptor, NULL, 10), model_path, words + 1);
  if (!rehearsal) _exit(1);
  void* library = dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) {
    relay(OTHER_LIBRARY);
    _exit(1);
  }
  use_engine(library);
  follow_engine((witness){rehearsal, stop});
  redirect_server();
  keep_log_in_order();
  attach_client();
  load_backends();
  if (getenv(ALTERED_VARIABLE)) withhold_memory_verdict();
  if (prepare_memory(rehearsal, BY_SERVER) > 0) {
    relay(GPUS_DESCRIBED);
  } else if (rehearsal->is_gpu_given) {
    relay(DEVICE_HIDDEN);
  }
  Dl_info self = {0};
  dladdr((const void*)&rehearsal, &self);
  dl_iterate_phdr(report_library, (void*)self.dli_fname);
  /* The server would otherwise leave the assistant's last turn open, for the model to go on. */
  setenv("LLAMA_ARG_NO_PREFILL_ASSISTANT", "1", 1);
  follow_setup(rehearsal, stop);
  atexit(report_hidden_devices);
  relay(FOLLOWING);
}
