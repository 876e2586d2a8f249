/* Asks libllama, through its public API, whether it accepts an architecture. Its table of names
 * is not enough: builds name architectures that they then refuse to load. */
#pragma once

typedef enum { TRIAL_LOADS, TRIAL_REJECTED, TRIAL_BROKE } trial_result;

/* Null on success, or the reason why this build cannot be asked. */
const char* trial_prepare(void* library);

trial_result trial_load(const char* architecture);

/* What the library logged as errors during the last trial. */
const char* trial_errors(void);
