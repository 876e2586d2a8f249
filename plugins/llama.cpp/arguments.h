/* Relates what llama-server says to the arguments that it was given. */
#pragma once

#include <archreg/plugin.h>

/* Whether the word is that option, which may have several names with commas between them. The
 * server reads an underscore in one as a dash. */
bool is_spelling_of(const char* word, const char* option);

/* The option's last value, or else that of LLAMA_ARG_`variable`, or null. `variable` may be null.
 */
const char* option_value(const char* const* arguments, const char* option, const char* variable);

/* Whether the option is there, or its variable turns it on. */
bool has_option(const char* const* arguments, const char* option, const char* variable);

/* Whether there are any arguments, or variables that stand for them. */
bool has_any_option(const char* const* arguments);

/* Takes those variables out of this process's environment. */
void unset_option_variables(void);

/* Reports the option that the parser stumbled on, with its value. */
void report_argument(const archreg_rehearsal* rehearsal, const char* const* arguments,
                     const char* message);

/* Whether the message is one that a GPU, or a remote device, might have prevented. */
bool asks_for_device(const char* message);

/* Whether such a message is about the GPUs that can be described, and no other kind. */
bool is_about_cuda(const char* const* arguments, const char* message);

/* How many GPUs the options, or their variables, share the model among or name. At least 1. */
uint32_t count_named_gpus(const char* const* arguments);

/* Takes the option behind such a message out of `arguments`, with its value. Returns that option,
 * or null if it is not among them. */
const char* remove_device_option(const char** arguments, const char* message);
