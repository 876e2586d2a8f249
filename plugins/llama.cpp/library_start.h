/* A start-up by libllama alone, in the worker's own process and with the library's defaults. */
#pragma once

#include <archreg/plugin.h>

enum { NEEDS_SERVER = -1 };

/* Returns what `rehearse` should return. If `may_defer`, it returns NEEDS_SERVER as soon as the
 * model turns out to be one that llama-server treats in a way of its own. */
int start_library(const archreg_rehearsal* rehearsal, bool may_defer);
