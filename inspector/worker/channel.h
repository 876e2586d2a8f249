/* The worker's end of the protocol, which docs/architecture.md describes. */
#pragma once

/* Until this is called, records are dropped. Forks of the caller drop theirs too. */
void channel_open(void);

/* Sends one record; a null field is sent as empty. Safe in threads and in signal handlers. */
#define channel_send(...)                           \
  channel_send_fields((const char*[]){__VA_ARGS__}, \
                      sizeof((const char*[]){__VA_ARGS__}) / sizeof(const char*))
void channel_send_fields(const char* const* fields, unsigned long count);

/* Whether a record was lost because someone else closed the descriptor. */
int channel_is_lost(void);
