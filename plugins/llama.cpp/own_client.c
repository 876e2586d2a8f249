#include "own_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "redirect.h"

enum { LONGEST_ANSWER = 16 << 20, IDLE_MILLISECONDS = 5 };

typedef struct {
  int socket;
  void* tls;
} connection;

static int callers[2] = {-1, -1}; /* A pipe that carries the numbers of the server's sockets. */
static void* tls_context;

/* Without a caller it comes back as if interrupted, so that the listening thread notices when it
 * is to end. */
static int accept_own_client(void) {
  struct pollfd waiting = {.fd = callers[0], .events = POLLIN};
  int caller = -1;
  if (poll(&waiting, 1, IDLE_MILLISECONDS) > 0 && read(callers[0], &caller, sizeof caller) > 0) {
    return caller;
  }
  errno = EINTR;
  return -1;
}

void attach_client(void) {
  static const redirection accepting[] = {{"accept", accept_own_client},
                                          {"accept4", accept_own_client}};
  if (pipe2(callers, O_CLOEXEC) != 0) callers[0] = callers[1] = -1;
  redirect_all_calls(accepting, COUNT(accepting));
}

void use_tls(void) {
  ENGINE_FUNCTION(const void*, TLS_client_method, void);
  ENGINE_FUNCTION(void*, SSL_CTX_new, const void*);
  tls_context = SSL_CTX_new(TLS_client_method());
}

static bool start_tls(connection* line) {
  ENGINE_FUNCTION(void*, SSL_new, void*);
  ENGINE_FUNCTION(int, SSL_set_fd, void*, int);
  ENGINE_FUNCTION(int, SSL_connect, void*);
  line->tls = SSL_new(tls_context);
  return line->tls && SSL_set_fd(line->tls, line->socket) == 1 && SSL_connect(line->tls) == 1;
}

static bool call(connection* line) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  line->socket = ends[0];
  if (write(callers[1], &ends[1], sizeof ends[1]) > 0) return !tls_context || start_tls(line);
  close(ends[1]);
  return false;
}

static bool send_text(const connection* line, const char* text) {
  const int size = (int)strlen(text);
  if (!line->tls) return send(line->socket, text, size, MSG_NOSIGNAL) == size;
  ENGINE_FUNCTION(int, SSL_write, void*, const void*, int);
  return SSL_write(line->tls, text, size) == size;
}

static long receive(const connection* line, char* data, int room) {
  if (!line->tls) return TEMP_FAILURE_RETRY(recv(line->socket, data, room, 0));
  ENGINE_FUNCTION(int, SSL_read, void*, void*, int);
  return SSL_read(line->tls, data, room);
}

static void hang_up(const connection* line) {
  if (line->tls) {
    ENGINE_FUNCTION(void, SSL_free, void*);
    SSL_free(line->tls);
  }
  if (line->socket >= 0) close(line->socket);
}

/* The server closes the connection after its answer. Untouched pages of `text` cost nothing. */
static int read_answer(const connection* line, char* text) {
  int size = 0;
  for (long count = 0; size < LONGEST_ANSWER; size += (int)count) {
    count = receive(line, text + size, LONGEST_ANSWER - size);
    if (count <= 0) break;
  }
  text[size] = '\0';
  if (size == LONGEST_ANSWER) return OVERLONG_ANSWER;
  static const char lead[] = "HTTP/1.1 ";
  if (strncmp(text, lead, strlen(lead)) != 0) return NO_ANSWER;
  return (int)strtol(text + strlen(lead), NULL, 10);
}

http_answer post(const char* prefix, const char* route, const char* json) {
  http_answer answer = {NO_ANSWER, calloc(LONGEST_ANSWER + 1, 1)};
  char* request = NULL;
  if (!answer.text || asprintf(&request,
                               "POST %s%s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                               "Authorization: Bearer " OWN_API_KEY "\r\n"
                               "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                               prefix, route, strlen(json), json) < 0) {
    return answer;
  }
  connection line = {.socket = -1};
  if (call(&line) && send_text(&line, request)) answer.status = read_answer(&line, answer.text);
  hang_up(&line);
  free(request);
  return answer;
}
