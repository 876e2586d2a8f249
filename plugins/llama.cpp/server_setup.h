/* Follows what llama-server opens for serving before it is ready: its template, its certificate
 * and its folders. */
#pragma once

#include <archreg/plugin.h>

/* Call it before the server's main function. `stop` is as in a witness. */
void follow_setup(const archreg_rehearsal* rehearsal, void (*stop)(int code));

/* The file or the flag that gives the launch a template in place of the model's, or null. */
const char* given_template(const char* const* arguments);
