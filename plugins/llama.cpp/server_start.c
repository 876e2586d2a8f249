#include "server_start.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arguments.h"
#include "in_server.h"
#include "options.h"
#include "own_client.h"
#include "proposals.h"
#include "redirect.h"
#include "relay.h"
#include "server_output.h"
#include "stages.h"
#include "template_watch.h"
#include "turn_ends.h"

/* Nothing can be preloaded into a static program, which would therefore really start. */
static bool is_dynamic_program(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  Elf64_Ehdr header;
  Elf64_Phdr segment = {0};
  const bool is_elf = read(file, &header, sizeof header) == sizeof header &&
                      memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  for (int i = 0; is_elf && i < header.e_phnum && segment.p_type != PT_INTERP; ++i) {
    if (pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment) <= 0) break;
  }
  close(file);
  return segment.p_type == PT_INTERP;
}

/* Newer builds also have the server as a command of one program for everything. */
#define ONE_PROGRAM "llama"

static bool needs_subcommand(const char* server) {
  return strcmp(basename(server), ONE_PROGRAM) == 0;
}

bool find_server(const archreg_rehearsal* rehearsal, char path[PATH_MAX]) {
  static const char* const names[] = {"llama-server", ONE_PROGRAM};
  static const char* const places[] = {"", "../bin/", "../../bin/", "../../../bin/"};
  const char* library = rehearsal->engine_path;
  const int folder_size = (int)(basename(library) - library);
  for (size_t name = 0; name < COUNT(names); ++name) {
    for (size_t i = 0; i < COUNT(places); ++i) {
      snprintf(path, PATH_MAX, "%.*s%s%s", folder_size, library, places[i], names[name]);
      rehearsal->depend_on_file(path);
      if (access(path, X_OK) == 0 && is_dynamic_program(path)) return true;
    }
  }
  return false;
}

/* The adapter is named by a descriptor, because LD_PRELOAD cannot hold a path with a space. */
static bool prepare_environment(const archreg_rehearsal* rehearsal) {
  Dl_info self = {0};
  const int adapter = dladdr(start_server, &self) ? open(self.dli_fname, O_RDONLY) : -1;
  const char* others = getenv("LD_PRELOAD");
  char* preloads = NULL;
  if (adapter < 0) return false;
  if (asprintf(&preloads, "%s /proc/self/fd/%d", others ? others : "", adapter) < 0) return false;
  setenv("LD_PRELOAD", preloads, 1);
  free(preloads);
  setenv(LIBRARY_VARIABLE, rehearsal->engine_path, 1);
  setenv(MODEL_VARIABLE, rehearsal->model_path, 1);
  const bool is_count_open = rehearsal->is_gpu_given && rehearsal->devices == 0;
  export_hardware(rehearsal,
                  is_count_open ? count_named_gpus(rehearsal->arguments) : rehearsal->devices);
  setenv("LLAMA_CACHE", rehearsal->scratch_path, 1);
  /* Older builds mark their errors only on request. */
  setenv("LLAMA_LOG_PREFIX", "1", 1);
  return true;
}

/* `output` gets one of its standard streams, and the other goes nowhere. */
static pid_t spawn(const char** words, int reports, int stream, int output) {
  char number[16];
  snprintf(number, sizeof number, "%d", reports);
  setenv(RELAY_VARIABLE, number, 1);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO + STDERR_FILENO - stream, "/dev/null",
                                   O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, stream);
  pid_t child = -1;
  const int error = posix_spawn(&child, words[0], &actions, NULL, (char* const*)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error ? -1 : child;
}

static int give_up(const archreg_rehearsal* rehearsal, const char* why) {
  char reason[512];
  snprintf(reason, sizeof reason, "llama-server cannot be started (%.400s)", why);
  return tells_of_shortage(why) ? interrupt(rehearsal, reason) : judge_nothing(rehearsal, reason);
}

/* A program brings only these on itself. */
static bool is_fault(int signal_number) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
  for (size_t i = 0; i < COUNT(faults); ++i) {
    if (signal_number == faults[i]) return true;
  }
  return false;
}

/* Whether its end says nothing about the launch, which is then reported. */
static bool is_accident(const archreg_rehearsal* rehearsal, const relayed_start* start,
                        int status) {
  const char* message = start->refusal;
  if (WIFSIGNALED(status) && !is_fault(WTERMSIG(status))) {
    char reason[128];
    snprintf(reason, sizeof reason, "llama-server was stopped from outside (%s)",
             strsignal(WTERMSIG(status)));
    interrupt(rehearsal, reason);
  } else if (tells_of_shortage(message) || (WIFSIGNALED(status) && is_memory_capped())) {
    interrupt(rehearsal, SHORTAGE);
  } else if (!start->is_followed) {
    give_up(rehearsal, message);
  } else {
    return false;
  }
  return true;
}

/* Whether a template brought the server to its end, which is then reported. */
static bool is_ended_by_template(const archreg_rehearsal* rehearsal, relayed_start* start,
                                 int status) {
  const bool has_excess = *start->template_excess != '\0';
  const bool has_crashed = WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
  if (!*start->template_task || !(has_excess || (has_crashed && !is_memory_capped()))) return false;
  const char* reason = has_excess ? start->template_excess
                                  : "llama-server crashes in it, as it does at endless recursion";
  if (strcmp(start->template_task, AT_START) == 0) {
    snprintf(start->refusal, sizeof start->refusal, "the chat template in %s does not finish: %s",
             start->template_source, reason);
    if (*start->running_stage) rehearsal->end_stage(start->running_stage, "passed", NULL);
    rehearsal->begin_stage("serving");
  } else {
    REPORT_SERVING(rehearsal, "request", start->template_task, "unbounded", reason);
    rehearsal->end_stage("serving", "passed", NULL);
  }
  return true;
}

/* The server ended for a reason of its own, outside the calls of libllama that are followed. */
static void explain_exit(const archreg_rehearsal* rehearsal, relayed_start* start, int status,
                         FILE* output) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
    judge_nothing(rehearsal, "these arguments make llama-server exit without serving");
    return;
  }
  if (is_ended_by_template(rehearsal, start, status)) return;
  char* message = start->refusal;
  read_server_errors(output, status, message, sizeof start->refusal);
  if (is_accident(rehearsal, start, status)) {
    *message = '\0';
    return;
  }
  if (!start->has_begun && (strstr(message, "offline") || strstr(message, "failed to download"))) {
    judge_nothing(rehearsal, "these arguments name a file in llama.cpp's download cache");
    *message = '\0';
    return;
  }
  const char* stage = start->has_begun ? "build" : "config";
  if (*start->running_stage) stage = start->running_stage;
  if (is_about_serving(message)) {
    if (*start->running_stage) rehearsal->end_stage(stage, "passed", NULL);
    if (*start->template_task) rehearsal->set_fact("file", start->template_source);
    stage = "serving";
  }
  rehearsal->begin_stage(stage);
}

static relayed_start run_once(const archreg_rehearsal* rehearsal, const char** words) {
  relayed_start start = {0};
  int ends[2];
  const int log = memfd_create("llama-server.log", MFD_CLOEXEC);
  FILE* output = log < 0 ? NULL : fdopen(log, "r");
  if (!output || pipe(ends) != 0) {
    give_up(rehearsal, strerror(errno));
  } else {
    const pid_t child = spawn(words, ends[1], STDERR_FILENO, fileno(output));
    if (child < 0) give_up(rehearsal, strerror(errno));
    close(ends[1]);
    start = pass_reports_on(ends[0], rehearsal);
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) > 0 && !start.has_other_library &&
        !start.has_concluded) {
      explain_exit(rehearsal, &start, status, output);
    }
  }
  if (output) fclose(output);
  return start;
}

/* The adapter is in this server too, since even --help would open the GPUs. Its reports say nothing
 * of the launch. The variables are parsed first, and may be what was refused. */
static void ask_for_options(const archreg_rehearsal* rehearsal, const char* server) {
  const char* words[] = {server, "--help", NULL, NULL};
  if (needs_subcommand(server)) {
    words[1] = "serve";
    words[2] = "--help";
  }
  unset_option_variables();
  const int nowhere = open("/dev/null", O_WRONLY);
  const int text = memfd_create("llama-server.help", MFD_CLOEXEC);
  FILE* help = text < 0 ? NULL : fdopen(text, "r");
  const pid_t child = help && nowhere >= 0 ? spawn(words, nowhere, STDOUT_FILENO, text) : -1;
  if (child > 0 && waitpid(child, NULL, 0) > 0) report_options(rehearsal, help);
  if (help) fclose(help);
  if (nowhere >= 0) close(nowhere);
}

static int refuse_launch(const archreg_rehearsal* rehearsal, const relayed_start* start,
                         const char* server, const char** arguments) {
  report_argument(rehearsal, arguments, start->refusal);
  propose_for_refusal(rehearsal, start->refusal);
  /* fixes.yaml has the names of all options that save memory. */
  if (has_any_option(arguments) && strcmp(start->running_stage, "memory") != 0)
    ask_for_options(rehearsal, server);
  return rehearsal->refuse(start->refusal);
}

/* An option that needs a device is taken out, so that all the rest is still judged. */
static int run(const archreg_rehearsal* rehearsal, const char** words, const char** arguments) {
  for (;;) {
    const relayed_start start = run_once(rehearsal, words);
    if (start.has_other_library) return SERVER_OF_OTHER_BUILD;
    if (!*start.refusal) return 0;
    const bool is_settled = start.has_gpus && is_about_cuda(arguments, start.refusal);
    if (is_settled || !start.is_device_hidden || !asks_for_device(start.refusal)) {
      return refuse_launch(rehearsal, &start, words[0], arguments);
    }
    const char* option = remove_device_option(arguments, start.refusal);
    char reason[256];
    snprintf(reason, sizeof reason, "%s asks for a device that the rehearsal does not have",
             option ? option : "a variable");
    rehearsal->end_stage("build", "needs_device", reason);
    rehearsal->end_stage("memory", "needs_device", reason);
    if (!option) return 0;
    setenv(ALTERED_VARIABLE, "1", 1);
  }
}

int start_server(const archreg_rehearsal* rehearsal, const char* server) {
  const char* lead[] = {"--model", rehearsal->model_path, "--api-key", OWN_API_KEY};
  const size_t first = needs_subcommand(server) ? 2 : 1;
  size_t count = 0;
  while (rehearsal->arguments[count]) ++count;
  const char** words = (const char**)calloc(first + COUNT(lead) + count + 1, sizeof *words);
  int code = 0;
  if (words && prepare_environment(rehearsal)) {
    const char** arguments = words + first + COUNT(lead);
    words[0] = server;
    if (needs_subcommand(server)) words[1] = "serve";
    memcpy((void*)(words + first), (const void*)lead, sizeof lead);
    memcpy((void*)arguments, (const void*)rehearsal->arguments, count * sizeof *words);
    code = run(rehearsal, words, arguments);
  } else {
    give_up(rehearsal, strerror(errno));
  }
  free((void*)words);
  return code;
}
