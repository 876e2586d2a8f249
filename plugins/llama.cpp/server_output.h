/* Picks llama-server's reasons for ending out of all that it wrote. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* `output` holds its stderr. `status` is as waitpid gives it. */
void read_server_errors(FILE* output, int status, char* message, size_t size);

/* Whether such a message is about the set-up of the server, and not about the model's. */
bool is_about_serving(const char* message);
