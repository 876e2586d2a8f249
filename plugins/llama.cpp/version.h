#pragma once

#include <archreg/plugin.h>

/* Reports the build number, as in "b9222", or else ggml's version. */
void report_version(const archreg_host* host, void* library);
