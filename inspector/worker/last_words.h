#pragma once

/* Where the supervisor cannot trace this process, has it report a fatal signal itself. That
 * misses what a tracer sees (other threads' overflows, hangs, crashes before main), but it
 * usually names the object at fault. */
void arrange_last_words_if_untraced(void);
