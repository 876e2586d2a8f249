#include "server_output.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void remove_colours(char* line) {
  char* kept = line;
  for (const char* at = line; *at;) {
    if (*at == '\033') {
      at += strcspn(at, "m");
      at += *at == 'm';
    } else {
      *kept++ = *at++;
    }
  }
  *kept = '\0';
}

/* A line of the log starts with a letter for its level, perhaps after the time. Returns that
 * letter and moves past it, or returns 0 for any other line. */
static char take_level(const char** line) {
  const char* at = *line + strspn(*line, "0123456789. ");
  if (!*at || !strchr("DIWE", *at) || at[1] != ' ') return 0;
  *line = at + 2;
  return *at;
}

static bool tells_of_failure(const char* line) {
  static const char* const words[] = {"error", "failed", "what():", "allowed values:"};
  for (size_t i = 0; i < sizeof words / sizeof words[0]; ++i) {
    if (strcasestr(line, words[i])) return true;
  }
  return false;
}

void read_server_errors(FILE* output, int status, char* message, size_t size) {
  *message = '\0';
  fseek(output, 0, SEEK_SET);
  char* line = NULL;
  size_t room = 0;
  char last_level = 0;
  while (getline(&line, &room, output) > 0) {
    remove_colours(line);
    const char* text = line;
    const char level = take_level(&text);
    if (level) last_level = level;
    /* The parser and the C++ runtime write past the log. */
    if (last_level != 'E' && (level || !tells_of_failure(text))) continue;
    text += strspn(text, " \n");
    const size_t used = strlen(message);
    snprintf(message + used, size - used, "%s", text);
  }
  free(line);

  size_t used = strlen(message);
  if (WIFSIGNALED(status)) {
    snprintf(message + used, size - used, "llama-server was ended by a signal: %s",
             strsignal(WTERMSIG(status)));
  } else if (used == 0) {
    snprintf(message, size, "llama-server exited with %d and gave no reason", WEXITSTATUS(status));
  } else if (message[--used] == '\n') {
    message[used] = '\0';
  }
}

bool is_about_serving(const char* message) {
  static const char* const phrases[] = {"chat template parsing", "failed to apply template",
                                        "SSL support", "tools setup"};
  for (size_t i = 0; i < sizeof phrases / sizeof phrases[0]; ++i) {
    if (strcasestr(message, phrases[i])) return true;
  }
  /* Newer builds go on after this error, and may end for another. */
  const char* about_folder = strstr(message, "static assets");
  return about_folder && !strchr(about_folder, '\n');
}
