/* The least that inspecting costs: for each file, one process that calls dlopen and exits. */
#include <dlfcn.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

extern char** environ;

int main(int count, char** arguments) {
  if (count == 3 && strcmp(arguments[1], "--load") == 0) return !dlopen(arguments[2], RTLD_NOW);
  for (int index = 1; index < count; ++index) {
    char* command[] = {arguments[0], "--load", arguments[index], NULL};
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, command[0], NULL, NULL, command, environ) != 0) return 1;
    if (waitpid(child, &status, 0) != child || status != 0) return 1;
  }
  return 0;
}
