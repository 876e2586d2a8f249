#include "ordered_log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "redirect.h"

/* What a std::thread is to run, by the C++ ABI. Its type's name lies before its methods. */
typedef struct task task;
typedef struct {
  const void* methods;
  const char* name;
} type_description;
typedef struct {
  void* destructors[2];
  void (*run)(task* self);
} task_methods;
struct task {
  const task_methods* methods;
};

static void (*real_start_thread)(pthread_t* thread, task** work, void* unused);
static void (*real_notify)(void* condition);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t change = PTHREAD_COND_INITIALIZER;
static bool is_writer_busy;
static _Atomic(const void*) writers_condition;
static _Thread_local bool is_writer, has_woken_writer;

static void set_writer_busy(bool is_busy) {
  pthread_mutex_lock(&lock);
  is_writer_busy = is_busy;
  pthread_cond_broadcast(&change);
  pthread_mutex_unlock(&lock);
}

static void expect_writing(void) {
  set_writer_busy(true);
  has_woken_writer = true;
}

void notice_wait(const void* condition) {
  if (!is_writer) return;
  writers_condition = condition;
  set_writer_busy(false);
}

static void* write_log(void* argument) {
  task* work = argument;
  is_writer = true;
  work->methods->run(work);
  writers_condition = NULL;
  set_writer_busy(false);
  return NULL;
}

/* Older builds export none of the log's functions, but every build names its class in this type. */
static bool is_writing_of_log(const task* work) {
  const type_description* type = ((const type_description* const*)work->methods)[-1];
  return type && strstr(type->name, "common_log");
}

static void start_thread(pthread_t* thread, task** work, void* unused) {
  if (is_writing_of_log(*work)) {
    expect_writing();
    if (pthread_create(thread, NULL, write_log, *work) == 0) {
      *work = NULL;
      return;
    }
    set_writer_busy(false);
  }
  real_start_thread(thread, work, unused);
}

static void notify(void* condition) {
  if (condition == writers_condition && !is_writer) expect_writing();
  real_notify(condition);
}

/* The writer is woken with the log's mutex held, and needs that mutex to go on. */
static int unlock(pthread_mutex_t* mutex) {
  const int result = pthread_mutex_unlock(mutex);
  if (!has_woken_writer) return result;
  has_woken_writer = false;
  pthread_mutex_lock(&lock);
  while (is_writer_busy) pthread_cond_wait(&change, &lock);
  pthread_mutex_unlock(&lock);
  return result;
}

void keep_log_in_order(void) {
  static const redirection calls[] = {
      {"_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateE*", start_thread,
       &real_start_thread},
      {"_ZNSt18condition_variable10notify_oneEv", notify, &real_notify},
      {"pthread_mutex_unlock", unlock},
  };
  redirect_all_calls(calls, COUNT(calls));
}
