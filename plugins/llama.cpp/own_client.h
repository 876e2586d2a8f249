/* A client inside llama-server's process. It reaches the server's own HTTP code through a pair of
 * sockets, which have no address, so nothing listens and nobody else can connect. */
#pragma once

#include <stdbool.h>

/* The launch gets this key beside its own. */
#define OWN_API_KEY "archreg-rehearsal"

enum { NO_ANSWER = 0, OVERLONG_ANSWER = -1 };

typedef struct {
  int status; /* HTTP's, or one of the above. */
  char* text; /* All that the server sent, or null. The caller frees it. */
} http_answer;

/* Makes the server accept the calls of `post`. */
void attach_client(void);

/* From now on, the client speaks TLS, through the server's own OpenSSL. */
void use_tls(void);

http_answer post(const char* prefix, const char* route, const char* json);
