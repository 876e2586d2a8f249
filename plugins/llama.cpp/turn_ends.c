#include "turn_ends.h"

#include <stdio.h>
#include <string.h>

#include "redirect.h"

enum { CONTROL = 1 << 3, NO_TOKEN = -1 };
/* A turn's end is short, whatever else a template goes on to write. */
enum { LONGEST_TEXT = 1024, LONGEST_MARKER = 64, MOST_TOKENS = 4 * LONGEST_TEXT };

typedef struct {
  const archreg_rehearsal* rehearsal;
  const void* vocabulary;
  const char* place;
  const char* lead; /* The text, past its spaces. */
  turn_ending ending;
} search;

const void* vocabulary_of(const void* model) {
  ENGINE_FUNCTION(const void*, llama_model_get_vocab, const void*);
  return llama_model_get_vocab(model);
}

const char* template_of(const void* model) {
  ENGINE_FUNCTION(const char*, llama_model_chat_template, const void*, const char*);
  const char* text = llama_model_chat_template(model, NULL);
  if (!text || !*text) text = llama_model_chat_template(model, "tool_use");
  return text && *text ? text : NULL;
}

bool generates_text(const void* context) {
  ENGINE_FUNCTION(int, llama_pooling_type, const void*);
  OPTIONAL_FUNCTION(const void*, llama_get_memory, const void*);
  return llama_pooling_type(context) <= 0 && (!llama_get_memory || llama_get_memory(context));
}

const char* cut_turn_end(char* prompt) {
  char* words = strstr(prompt, ASSISTANT_WORDS);
  if (!words) return "";
  char* next_words = strstr(words, NEXT_USER_WORDS);
  if (next_words) *next_words = '\0';
  return words + strlen(ASSISTANT_WORDS);
}

static const char* text_of_token(const void* vocabulary, int32_t token) {
  ENGINE_FUNCTION(const char*, llama_vocab_get_text, const void*, int32_t);
  return llama_vocab_get_text(vocabulary, token);
}

static bool stops(const void* vocabulary, int32_t token) {
  ENGINE_FUNCTION(bool, llama_vocab_is_eog, const void*, int32_t);
  return token != NO_TOKEN && llama_vocab_is_eog(vocabulary, token);
}

/* The size of the marker that `text` begins with, or 0. Other tags do not count, since a model can
 * be trained to write one as text, and then its end token. */
static size_t marker_size(const char* text) {
  static const char* const forms[][2] = {
      {"<|", "|>"}, {"<\uff5c", "\uff5c>"}, {"</s", "</s>"}, {"<end_of_turn", "<end_of_turn>"}};
  const size_t size = *text == '<' ? strcspn(text + 1, "<> \n") + 2 : 0;
  if (size == 0 || size >= LONGEST_MARKER || text[size - 1] != '>') return 0;
  for (size_t i = 0; i < COUNT(forms); ++i) {
    const size_t tail = strlen(forms[i][1]);
    if (size >= tail && strncmp(text, forms[i][0], strlen(forms[i][0])) == 0 &&
        strncmp(text + size - tail, forms[i][1], tail) == 0) {
      return size;
    }
  }
  return 0;
}

/* Where <|end|> stops nothing, llama.cpp has so decided: in gpt-oss and Solar it ends a message,
 * and the model goes on to a token that no prompt shows. */
static bool is_special(const void* vocabulary, int32_t token) {
  ENGINE_FUNCTION(int, llama_vocab_get_attr, const void*, int32_t);
  if (stops(vocabulary, token)) return true;
  const char* text = text_of_token(vocabulary, token);
  return strcmp(text, "<|end|>") != 0 &&
         (llama_vocab_get_attr(vocabulary, token) & CONTROL || marker_size(text) > 0);
}

static void report_token(const archreg_rehearsal* rehearsal, const char* place, int32_t token,
                         const char* text) {
  char id[16];
  snprintf(id, sizeof id, "%d", token);
  REPORT_SERVING(rehearsal, "token", place, id, text);
}

static void add_marker(search* state, int32_t token, const char* text) {
  if (stops(state->vocabulary, token)) {
    state->ending = ENDS_IN_STOP;
  } else if (state->ending == ENDS_IN_TEXT && strncmp(state->lead, text, strlen(text)) == 0) {
    state->ending = ENDS_IN_MARKER;
  }
  if (state->rehearsal) report_token(state->rehearsal, state->place, token, text);
}

static int32_t tokenise(const void* vocabulary, const char* text, size_t size,
                        int32_t tokens[MOST_TOKENS]) {
  ENGINE_FUNCTION(int32_t, llama_tokenize, const void*, const char*, int32_t, int32_t*, int32_t,
                  bool, bool);
  return llama_tokenize(vocabulary, text, (int32_t)size, tokens, MOST_TOKENS, false, true);
}

static void add_special_tokens(search* state, const char* text, size_t size) {
  int32_t tokens[MOST_TOKENS];
  const int32_t count = tokenise(state->vocabulary, text, size, tokens);
  for (int32_t i = 0; i < count; ++i) {
    if (!is_special(state->vocabulary, tokens[i])) continue;
    add_marker(state, tokens[i], text_of_token(state->vocabulary, tokens[i]));
  }
}

static bool is_token(const void* vocabulary, const char* marker) {
  int32_t tokens[MOST_TOKENS];
  return tokenise(vocabulary, marker, strlen(marker), tokens) == 1;
}

static turn_ending find_markers(search state, const char* text) {
  state.lead = text + strspn(text, " \n");
  const char* end = text + strnlen(text, LONGEST_TEXT);
  for (const char* at = text; at < end; ++at) {
    char marker[LONGEST_MARKER];
    const int size = snprintf(marker, sizeof marker, "%.*s", (int)marker_size(at), at);
    if (size == 0 || at + size > end || is_token(state.vocabulary, marker)) continue;
    add_special_tokens(&state, text, at - text);
    add_marker(&state, NO_TOKEN, marker);
    text = at + size;
  }
  add_special_tokens(&state, text, end - text);
  return state.ending;
}

turn_ending ending_of(const void* vocabulary, const char* text) {
  return find_markers((search){.vocabulary = vocabulary}, text);
}

void report_markers(const archreg_rehearsal* rehearsal, const void* vocabulary, const char* place,
                    const char* text) {
  find_markers((search){rehearsal, vocabulary, place}, text);
}

void report_stop_tokens(const archreg_rehearsal* rehearsal, const void* vocabulary) {
  ENGINE_FUNCTION(int32_t, llama_vocab_n_tokens, const void*);
  ENGINE_FUNCTION(bool, llama_vocab_is_eog, const void*, int32_t);
  const int32_t count = llama_vocab_n_tokens(vocabulary);
  for (int32_t token = 0; token < count; ++token) {
    if (!llama_vocab_is_eog(vocabulary, token)) continue;
    report_token(rehearsal, "stop", token, text_of_token(vocabulary, token));
  }
}
