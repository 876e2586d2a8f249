#include "server_start.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "in_server.h"
#include "redirect.h"
#include "relay.h"
#include "server_output.h"
#include "stages.h"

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

bool find_server(const archreg_rehearsal* rehearsal, char path[PATH_MAX]) {
  static const char* const places[] = {"", "../bin/", "../../bin/", "../../../bin/"};
  const char* library = rehearsal->engine_path;
  const int folder_size = (int)(basename(library) - library);
  for (size_t i = 0; i < COUNT(places); ++i) {
    snprintf(path, PATH_MAX, "%.*s%sllama-server", folder_size, library, places[i]);
    rehearsal->depend_on_file(path);
    if (access(path, X_OK) == 0 && is_dynamic_program(path)) return true;
  }
  return false;
}

static void set_number(const char* variable, int number) {
  char text[16];
  snprintf(text, sizeof text, "%d", number);
  setenv(variable, text, 1);
}

/* The adapter is named by a descriptor, because LD_PRELOAD cannot hold a path with a space. */
static bool prepare_environment(const archreg_rehearsal* rehearsal, int relay_descriptor) {
  Dl_info self = {0};
  const int adapter = dladdr(start_server, &self) ? open(self.dli_fname, O_RDONLY) : -1;
  const char* others = getenv("LD_PRELOAD");
  char* preloads = NULL;
  if (adapter < 0) return false;
  if (asprintf(&preloads, "%s /proc/self/fd/%d", others ? others : "", adapter) < 0) return false;
  setenv("LD_PRELOAD", preloads, 1);
  free(preloads);
  set_number(RELAY_VARIABLE, relay_descriptor);
  setenv(LIBRARY_VARIABLE, rehearsal->engine_path, 1);
  setenv(MODEL_VARIABLE, rehearsal->model_path, 1);
  setenv("LLAMA_CACHE", rehearsal->scratch_path, 1);
  /* Older builds mark their errors only on request. */
  setenv("LLAMA_LOG_PREFIX", "1", 1);
  return true;
}

static pid_t spawn(const archreg_rehearsal* rehearsal, const char* server, int output) {
  size_t count = 0;
  while (rehearsal->arguments[count]) ++count;
  const char** words = (const char**)calloc(count + 4, sizeof *words);
  if (!words) return -1;
  words[0] = server;
  words[1] = "--model";
  words[2] = rehearsal->model_path;
  memcpy((void*)(words + 3), (const void*)rehearsal->arguments, count * sizeof *words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  pid_t child = -1;
  if (posix_spawn(&child, server, &actions, NULL, (char* const*)words, environ) != 0) child = -1;
  posix_spawn_file_actions_destroy(&actions);
  free((void*)words);
  return child;
}

/* The parser names the option that it stumbled on, and its usage may list the values. */
static void report_argument(const archreg_rehearsal* rehearsal, const char* message) {
  char option[128];
  char text[512];
  if (sscanf(message, "error while handling argument \"%127[^\"]", option) != 1) return;
  const char* const* argument = rehearsal->arguments;
  while (*argument && strcmp(*argument, option) != 0) ++argument;
  const bool has_value = *argument && argument[1];
  snprintf(text, sizeof text, "%s%s%s", option, has_value ? " " : "", has_value ? argument[1] : "");
  rehearsal->set_fact("argument", text);
  const char* values = strstr(message, "allowed values:");
  if (values && sscanf(values, "allowed values: %511[^\n]", text) == 1) {
    rehearsal->set_fact("values", text);
  }
}

/* The server ended for a reason of its own, outside the calls of libllama that are followed. */
static int explain_exit(const archreg_rehearsal* rehearsal, const relayed_start* start, int status,
                        int output) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
    return judge_nothing(rehearsal, "these arguments make llama-server exit without serving");
  }
  char message[4096];
  read_server_errors(output, status, message, sizeof message);
  if (!start->has_begun && strstr(message, "offline")) {
    return judge_nothing(rehearsal, "these arguments name a file in llama.cpp's download cache");
  }
  const char* stage = start->has_begun ? "build" : "config";
  if (*start->running_stage) stage = start->running_stage;
  if (start->has_begun && strstr(message, "chat template")) {
    rehearsal->end_stage(stage, "passed", NULL);
    stage = "tokenizer";
  }
  enter_stage(rehearsal, stage);
  report_argument(rehearsal, message);
  return refuse_unless_for_device(rehearsal, message, start->is_device_hidden);
}

int start_server(const archreg_rehearsal* rehearsal, const char* server) {
  int ends[2];
  const int output = memfd_create("llama-server.log", MFD_CLOEXEC);
  if (output < 0 || pipe(ends) != 0) return SERVER_UNUSABLE;
  const pid_t child =
      prepare_environment(rehearsal, ends[1]) ? spawn(rehearsal, server, output) : -1;
  close(ends[1]);
  FILE* reports = fdopen(ends[0], "r");
  if (child < 0 || !reports) return SERVER_UNUSABLE;
  const relayed_start start = pass_reports_on(reports, rehearsal);
  fclose(reports);
  int status = 0;
  waitpid(child, &status, 0);
  if (!start.is_followed) return SERVER_UNUSABLE;
  return start.has_concluded ? start.code : explain_exit(rehearsal, &start, status, output);
}
