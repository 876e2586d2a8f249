/* A start-up by the llama-server that belongs to the library, with the user's arguments. */
#pragma once

#include <limits.h>

#include <archreg/plugin.h>

enum { SERVER_OF_OTHER_BUILD = -1 };

/* Looks beside the library, and in the `bin` folders above it. */
bool find_server(const archreg_rehearsal* rehearsal, char path[PATH_MAX]);

/* Returns what `rehearse` should return, or SERVER_OF_OTHER_BUILD with nothing reported. */
int start_server(const archreg_rehearsal* rehearsal, const char* server);
