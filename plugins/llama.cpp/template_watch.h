/* A chat template is a program from a stranger. While llama-server runs one, this bounds the
 * process's time and memory, and lets the worker know what to blame if the process ends. */
#pragma once

/* The task of a template that the server analyses before it is ready. */
#define AT_START "start"

/* `task` is AT_START or a request's name. Each task has the whole allowance. */
void watch_template(const char* task);
void stop_watching_template(void);
