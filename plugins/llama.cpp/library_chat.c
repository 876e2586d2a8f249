#include "library_chat.h"

#include <string.h>

#include "redirect.h"
#include "stages.h"
#include "turn_ends.h"

enum { PROMPT_SIZE = 4096 };

typedef struct {
  const char* role;
  const char* content;
} chat_message;

/* The end of the assistant's turn in a conversation of so many messages, or null. */
static const char* render_turn_end(const char* source, size_t count, char prompt[PROMPT_SIZE]) {
  static const chat_message messages[] = {
      {"user", USER_WORDS}, {"assistant", ASSISTANT_WORDS}, {"user", NEXT_USER_WORDS}};
  ENGINE_FUNCTION(int32_t, llama_chat_apply_template, const char*, const chat_message*, size_t,
                  bool, char*, int32_t);
  const int32_t size =
      llama_chat_apply_template(source, messages, count, false, prompt, PROMPT_SIZE);
  if (size < 0 || size >= PROMPT_SIZE) return NULL;
  prompt[size] = '\0';
  return cut_turn_end(prompt);
}

/* The library may take a template for another, so its prompt is evidence against the model only
 * where the template has that very end. */
static bool is_written_in(const char* source, const char* end) {
  end += strspn(end, " \n");
  return memmem(source, strlen(source), end, strcspn(end, "\n")) != NULL;
}

static void judge_turn_end(const archreg_rehearsal* rehearsal, const void* model) {
  const char* source = template_of(model);
  const void* vocabulary = vocabulary_of(model);
  char prompt[PROMPT_SIZE];
  const char* end = render_turn_end(source, 2, prompt);
  REPORT_SERVING(rehearsal, "template", rehearsal->model_path);
  if (end && is_written_in(source, end) && ending_of(vocabulary, end) != ENDS_IN_TEXT) {
    report_markers(rehearsal, vocabulary, "turn_end", end);
    end = render_turn_end(source, 3, prompt);
    if (end) report_markers(rehearsal, vocabulary, "next_turn", end);
    report_stop_tokens(rehearsal, vocabulary);
  }
}

void judge_library_chat(const archreg_rehearsal* rehearsal, const void* model,
                        const void* context) {
  enter_stage(rehearsal, "serving");
  if (!generates_text(context)) {
    REPORT_SERVING(rehearsal, "serves", "other");
  } else if (!template_of(model)) {
    REPORT_SERVING(rehearsal, "serves", "completions");
  } else {
    REPORT_SERVING(rehearsal, "serves", "chat");
    judge_turn_end(rehearsal, model);
    give_up_stage(rehearsal, "waived", "there is no llama-server to run the chat template");
  }
  enter_stage(rehearsal, NULL);
}
