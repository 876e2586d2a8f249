/* Calls a plugin's `rehearse`, and turns what it reports into records. */
#pragma once

#include <archreg/plugin.h>

typedef struct {
  const char* number;
  const char* skeleton;
  const char* scratch;
  const char* const* arguments; /* A null pointer ends them. */
} rehearsal_request;

bool can_rehearse(const archreg_plugin* plugin);

void rehearse_with_plugin(const archreg_plugin* plugin, const char* engine_path,
                          const rehearsal_request* request);
