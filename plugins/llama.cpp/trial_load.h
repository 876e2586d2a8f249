/* Asks libllama, through its public API, whether it accepts an architecture. Its table of names
 * is not enough: builds name architectures that they then refuse to load. */
#pragma once

#include <stdbool.h>

enum { TRIAL_MOST_NAMES = 4096 };

typedef enum { TRIAL_LOADS, TRIAL_REJECTED, TRIAL_BROKE } trial_result;

/* Null on success, or the reason why this build cannot be asked. */
const char* trial_prepare(void* library);

/* Some builds reject a name only past the point where a vocabulary-only load ends, so this tries
 * full loads, in other processes. */
void trial_find_unbuildable(const char* engine_path, const char* const* names, int count,
                            bool* is_unbuildable);

/* Loads only the vocabulary. */
trial_result trial_load(const char* architecture);

/* What the library logged as errors during the last trial. */
const char* trial_errors(void);
