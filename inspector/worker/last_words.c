#include "last_words.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include "channel.h"

typedef struct {
  char digits[17];
} hex_text;

/* printf is not safe in a signal handler. */
static hex_text hex(uint64_t number) {
  hex_text text = {{0}};
  for (int i = 15; i >= 0; --i, number >>= 4) text.digits[i] = "0123456789abcdef"[number & 15];
  return text;
}

typedef struct {
  int frames;
  int past_handler;
} walk_state;

static _Unwind_Reason_Code report_frame(struct _Unwind_Context* context, void* argument) {
  walk_state* walk = argument;
  int was_interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
  if (was_interrupted) walk->past_handler = 1;
  if (!walk->past_handler) return _URC_NO_REASON;
  channel_send("own_frame", hex(address).digits);
  return ++walk->frames < 64 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void report_memory_map(void) {
  const int map = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  char piece[4096];
  for (ssize_t size = 0; (size = read(map, piece, sizeof piece - 1)) > 0;) {
    piece[size] = '\0';
    channel_send("own_map", piece);
  }
}

static void report_and_die(int number, siginfo_t* info, void* context) {
  (void)context;
  const int is_fault = info->si_code > 0;
  uint64_t instruction = 0;
  if (number == SIGILL && is_fault) {
    const struct iovec to = {&instruction, sizeof instruction};
    const struct iovec from = {info->si_addr, sizeof instruction};
    process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  }
  channel_send("own_signal", hex(number).digits, hex((uint32_t)info->si_code).digits,
               hex(is_fault ? (uintptr_t)info->si_addr : (uintptr_t)info->si_pid).digits,
               hex(instruction).digits);
  report_memory_map();
  /* The signal is blocked until this returns, and its handler is reset, so a second fault while
   * unwinding still ends the process. */
  raise(number);
  walk_state walk = {0};
  _Unwind_Backtrace(report_frame, &walk);
}

static int is_traced_by_parent(void) {
  char status[2048] = "";
  const int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, status, sizeof status - 1);
  close(file);
  const char* field = size > 0 ? strstr(status, "TracerPid:") : NULL;
  return field && strtol(field + strlen("TracerPid:"), NULL, 10) == getppid();
}

void arrange_last_words_if_untraced(void) {
  if (is_traced_by_parent()) return;
  static char spare_stack[1 << 17];
  sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
  const struct sigaction action = {.sa_sigaction = report_and_die,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
  const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGTERM};
  for (size_t i = 0; i < sizeof fatal / sizeof fatal[0]; ++i) {
    struct sigaction present;
    sigaction(fatal[i], NULL, &present);
    if (present.sa_handler == SIG_DFL) sigaction(fatal[i], &action, NULL);
  }
}
