/* Reports the options of llama-server's parser, as its own --help lists them. */
#pragma once

#include <stdio.h>

#include <archreg/plugin.h>

void report_options(const archreg_rehearsal* rehearsal, FILE* help);
