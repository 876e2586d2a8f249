/* Chooses how a start-up is rehearsed: by llama-server, or by the library alone. */
#pragma once

#include <archreg/plugin.h>

int rehearse(const archreg_rehearsal* rehearsal);
