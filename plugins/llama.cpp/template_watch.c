#include "template_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "relay.h"

enum { MOST_SECONDS = 5, MOST_BYTES = 1 << 30, NANOSECONDS_BETWEEN_LOOKS = 50 * 1000 * 1000 };

typedef struct {
  double seconds;
  int64_t bytes;
} usage;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_watcher, is_watching;
static usage at_start;

/* Resident bytes, since the hollow buffers hold far more addresses than a template may. */
static usage usage_now(void) {
  struct timespec time = {0};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  char sizes[128] = "";
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  const char* resident = read(file, sizes, sizeof sizes - 1) > 0 ? strchr(sizes, ' ') : NULL;
  if (file >= 0) close(file);
  return (usage){(double)time.tv_sec + (double)time.tv_nsec / 1e9,
                 resident ? strtoll(resident, NULL, 10) * getpagesize() : 0};
}

static const char* excess(void) {
  const usage now = usage_now();
  if (now.bytes - at_start.bytes > MOST_BYTES) return "it takes more than 1 GiB of memory";
  return now.seconds - at_start.seconds > MOST_SECONDS ? "it takes more than 5 s of CPU time"
                                                       : NULL;
}

/* It sleeps by the process's own clock, so a busy host changes nothing. */
static void* watch(void* unused) {
  const struct timespec pause = {.tv_nsec = NANOSECONDS_BETWEEN_LOOKS};
  while (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &pause, NULL) != EINVAL) {
    pthread_mutex_lock(&lock);
    const char* reason = is_watching ? excess() : NULL;
    if (reason) {
      relay_text(TEMPLATE_EXCESS, reason);
      _exit(1);
    }
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

void watch_template(const char* task) {
  pthread_mutex_lock(&lock);
  pthread_t watcher = 0;
  if (!has_watcher) has_watcher = pthread_create(&watcher, NULL, watch, NULL) == 0;
  at_start = usage_now();
  is_watching = true;
  relay_text(TEMPLATE_TASK, task);
  pthread_mutex_unlock(&lock);
}

void stop_watching_template(void) {
  pthread_mutex_lock(&lock);
  if (is_watching) relay_text(TEMPLATE_TASK, "");
  is_watching = false;
  pthread_mutex_unlock(&lock);
}
