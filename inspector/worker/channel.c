#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROTOCOL_DESCRIPTOR = 3 };

static pid_t owner;
static ino_t pipe_inode;
static atomic_int sending_thread;
static int is_lost;

void channel_open(void) {
  struct stat status;
  if (fstat(PROTOCOL_DESCRIPTOR, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  fcntl(PROTOCOL_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
  pipe_inode = status.st_ino;
  owner = getpid();
}

int channel_is_lost(void) { return is_lost; }

static void write_out(const char* bytes, size_t size) {
  /* If a plugin closed the descriptor, its number may now be one of the plugin's files. */
  struct stat status;
  if (fstat(PROTOCOL_DESCRIPTOR, &status) != 0 || status.st_ino != pipe_inode) is_lost = 1;
  while (size > 0 && !is_lost) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(PROTOCOL_DESCRIPTOR, bytes, size));
    if (written < 0) {
      is_lost = 1;
      return;
    }
    bytes += written;
    size -= written;
  }
}

void channel_send_fields(const char* const* fields, unsigned long count) {
  if (getpid() != owner) return;
  const int saved_errno = errno;
  /* A thread that faults on a bad field comes back here from its signal handler. */
  const int thread = gettid();
  int holder = 0;
  while (!atomic_compare_exchange_strong(&sending_thread, &holder, thread) && holder != thread) {
    holder = 0;
    sched_yield();
  }
  char buffer[1024];
  size_t used = 0;
  for (unsigned long i = 0; i < count; ++i) {
    for (const char* c = fields[i]; c && *c; ++c) {
      if (used > sizeof buffer - 16) {
        write_out(buffer, used);
        used = 0;
      }
      char byte = *c;
      if (byte == '\\' || byte == '\t' || byte == '\n') buffer[used++] = '\\';
      if (byte == '\t') byte = 't';
      if (byte == '\n') byte = 'n';
      buffer[used++] = byte;
    }
    buffer[used++] = i + 1 < count ? '\t' : '\n';
  }
  write_out(buffer, used);
  atomic_store(&sending_thread, 0);
  errno = saved_errno;
}
