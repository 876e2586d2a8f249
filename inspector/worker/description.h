/* Calls a plugin's `describe`, and turns what it reports into records. */
#pragma once

#include <archreg/plugin.h>

void describe_plugin(const archreg_plugin* plugin, const char* engine_path);
