/* llama-server's log is written by a thread of its own, so lines are lost when the server ends, and
 * mix with what goes straight to stderr. This makes whoever logs a line wait until it is written.
 */
#pragma once

/* Call it before the server's main function. A log of another design is left as it is. */
void keep_log_in_order(void);

/* Call it before each wait on a std::condition_variable, while the lock is still held. */
void notice_wait(const void* condition);
