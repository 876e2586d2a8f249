/* The serving stage where there is only the library. It has no Jinja: it recognises the usual
 * templates by their markers, and writes their prompts by itself. */
#pragma once

#include <archreg/plugin.h>

void judge_library_chat(const archreg_rehearsal* rehearsal, const void* model, const void* context);
