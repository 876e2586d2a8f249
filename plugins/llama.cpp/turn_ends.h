/* Reports how a rendered conversation ends the assistant's turn, and what stops generation. */
#pragma once

#include <archreg/plugin.h>

/* The words of the rehearsed conversations. No template has them by itself. */
#define SYSTEM_WORDS "Answer like a lighthouse keeper."
#define USER_WORDS "How high is the tide today?"
#define ASSISTANT_WORDS "It stands at four metres."
#define NEXT_USER_WORDS "And how high tomorrow?"

#define REPORT_SERVING(rehearsal, ...) \
  (rehearsal)->report_serving((const char* const[]){__VA_ARGS__, NULL})

const void* vocabulary_of(const void* model);

/* The model's own chat template, or null. */
const char* template_of(const void* model);

/* Whether it is no embedding, reranking or diffusion model. */
bool generates_text(const void* context);

/* The text between the assistant's words and the next user's, or the end. It is empty if the
 * assistant's words are not there. `prompt` is cut after it. */
const char* cut_turn_end(char* prompt);

/* A marker further on may belong to the next prompt, and the model may stop before it. */
typedef enum { ENDS_IN_TEXT, ENDS_IN_MARKER, ENDS_IN_STOP } turn_ending;

/* Whether `text` holds a token that stops generation, or else begins with a special token or a
 * marker that looks like one. */
turn_ending ending_of(const void* vocabulary, const char* text);

/* Reports those in `text` as tokens at `place`. */
void report_markers(const archreg_rehearsal* rehearsal, const void* vocabulary, const char* place,
                    const char* text);

void report_stop_tokens(const archreg_rehearsal* rehearsal, const void* vocabulary);
