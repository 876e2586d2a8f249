/* The serving stage in llama-server: sends it the first chat requests, and reports what it makes
 * of them. */
#pragma once

#include <archreg/plugin.h>

/* Call it once the server is ready, and not in its main thread, which must take the requests. */
void send_first_requests(const archreg_rehearsal* rehearsal, const void* context);
