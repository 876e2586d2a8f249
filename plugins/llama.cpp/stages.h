/* Keeps track of the stage that the engine is in, and ends it. */
#pragma once

#include <archreg/plugin.h>

/* The stage that is running passes, and this one begins. Null begins none. */
void enter_stage(const archreg_rehearsal* rehearsal, const char* stage);

/* Null asks whether no stage is running. */
bool is_in_stage(const char* stage);

/* Ends the running stage with any outcome but "passed". */
void give_up_stage(const archreg_rehearsal* rehearsal, const char* outcome, const char* reason);

/* Reports every stage as not judged, and returns 0. */
int judge_nothing(const archreg_rehearsal* rehearsal, const char* reason);

/* The same, for trouble that may pass. */
int interrupt(const archreg_rehearsal* rehearsal, const char* reason);

#define SHORTAGE "this host ran short of memory, addresses, processes, descriptors or disk"
bool tells_of_shortage(const char* message);

/* Under `ulimit -v` or `-d`, a program may fail in any way without saying why. */
bool is_memory_capped(void);
