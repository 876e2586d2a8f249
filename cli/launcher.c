/* bin/archreg. It is static, so no preload runs in it. It renames the LD_* variables, which are
 * meant for workers, and starts the real program, which they then can neither crash nor talk
 * over. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/set_aside.h"

static int give_up(char** arguments, const char* what) {
  fprintf(stderr, "archreg: %s: %s\n", what, strerror(errno));
  for (char** argument = arguments; *argument && strcmp(*argument, "--") != 0; ++argument) {
    if (strcmp(*argument, "--json") != 0) continue;
    printf("{\"schema\":1,\"error\":\"%s\"}\n", what);
    break;
  }
  const int is_probe = arguments[0] && arguments[1] && strcmp(arguments[1], "health") == 0;
  return is_probe ? 1 : 4;
}

int main(int count, char** arguments) {
  (void)count;
  static const char program[] = "/../libexec/archreg/archreg-cli";
  char path[PATH_MAX + sizeof program] = "";
  char* last_slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
  if (!last_slash) return give_up(arguments, "cannot read /proc/self/exe");
  memcpy(last_slash, program, sizeof program);

  for (char** entry = environ; *entry; ++entry) {
    if (strncmp(*entry, "LD_", 3) == 0 &&
        asprintf(entry, ARCHREG_SET_ASIDE_PREFIX "%s", *entry) < 0) {
      return give_up(arguments, "cannot copy the environment");
    }
  }
  execv(path, arguments);
  return give_up(arguments, "cannot start libexec/archreg/archreg-cli of this installation");
}
