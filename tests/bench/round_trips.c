/* Prints the seconds for one library call through a daemon, then for one bare round trip of the
 * same size between two processes.   round_trips OPTIONS_JSON ARCHITECTURE */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include <archreg/archreg.h>

enum { rounds = 20000, request_size = 80 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  archreg_client* client = archreg_open(arguments[1]);
  size_t reply_size = 0;
  double start = now();
  for (int round = 0; round < rounds; ++round) {
    archreg_answer* answer = archreg_query(client, arguments[2]);
    if (archreg_answer_status(answer) != ARCHREG_SUPPORTED) return 1;
    reply_size = strlen(archreg_answer_json(answer));
    archreg_answer_free(answer);
  }
  printf("%g\n", (now() - start) / rounds);

  static char bytes[1 << 16];
  int ends[2];
  if (reply_size > sizeof bytes || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  if (fork() == 0) {
    close(ends[0]);
    while (read(ends[1], bytes, sizeof bytes) > 0 && write(ends[1], bytes, reply_size) > 0) {
    }
    _exit(0);
  }
  start = now();
  for (int round = 0; round < rounds; ++round) {
    if (write(ends[0], bytes, request_size) <= 0 || read(ends[0], bytes, sizeof bytes) <= 0) {
      return 1;
    }
  }
  printf("%g\n", (now() - start) / rounds);
  return 0;
}
