/* Picks llama-server's reasons for ending out of all that it wrote. */
#pragma once

#include <stddef.h>

/* `output` is a file with its stderr, and is closed. `status` is as waitpid gives it. */
void read_server_errors(int output, int status, char* message, size_t size);
