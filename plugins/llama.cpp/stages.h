/* Keeps track of the stage that the engine is in, and ends it. */
#pragma once

#include <archreg/plugin.h>

/* The stage that is running passes, and this one begins. Null begins none. */
void enter_stage(const archreg_rehearsal* rehearsal, const char* stage);

/* Null asks whether no stage is running. */
bool is_in_stage(const char* stage);

/* Ends the running stage as "skipped" or "not_judged". */
void give_up_stage(const archreg_rehearsal* rehearsal, const char* outcome, const char* reason);

/* Reports every stage as not judged, and returns 0. */
int judge_nothing(const archreg_rehearsal* rehearsal, const char* reason);
