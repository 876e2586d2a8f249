#include "first_requests.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arguments.h"
#include "own_client.h"
#include "server_answers.h"
#include "server_setup.h"
#include "stages.h"
#include "template_watch.h"
#include "templates.h"
#include "turn_ends.h"
#include "witness.h"

#define MESSAGE(role, words) "{\"role\":\"" role "\",\"content\":\"" words "\"}"
#define USER MESSAGE("user", USER_WORDS)
#define FIRST_TURN USER "," MESSAGE("assistant", ASSISTANT_WORDS)
/* The server would take a prompt that was turned away for cached, and abort at the next. */
#define BODY(messages, options) \
  "{\"max_tokens\":1,\"cache_prompt\":false,\"messages\":[" messages "]" options "}"
#define TOOL_NAME "read_tide_gauge"
#define TOOLS                                                                                  \
  ",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"" TOOL_NAME                     \
  "\",\"description\":\"Reads a gauge.\",\"parameters\":{\"type\":\"object\",\"properties\":{" \
  "\"port\":{\"type\":\"string\",\"description\":\"A port.\"}},\"required\":[\"port\"]}}}]"

typedef struct {
  const char* name;
  const char* body;
  const char* own_words; /* What its prompt has more than a plain one. */
} chat_request;

static const chat_request plain = {"plain", BODY(USER, ""), ""};
static const chat_request with_system = {
    "system", BODY(MESSAGE("system", SYSTEM_WORDS) "," USER, ""), SYSTEM_WORDS};
static const chat_request with_history = {
    "history",
    BODY(MESSAGE("user", NEXT_USER_WORDS) "," MESSAGE("assistant", ASSISTANT_WORDS) "," USER, ""),
    ""};
static const chat_request with_tools = {"tools", BODY(USER, TOOLS), TOOL_NAME};

static const archreg_rehearsal* rehearsal;
static atomic_bool has_reached_model;

/* Stands for llama_decode. The server answers such a code with an error, and goes on. */
static int32_t turn_batch_away(void) {
  has_reached_model = true;
  return -1;
}

typedef struct {
  int status;
  char* prompt;  /* Null unless it was rendered. */
  char* message; /* Null unless the server gave a reason. */
} reply;

static reply ask(const char* name, const char* route, const char* body) {
  const char* prefix = option_value(rehearsal->arguments, "--api-prefix", "API_PREFIX");
  watch_template(name);
  const http_answer answer = post(prefix ? prefix : "", route, body);
  stop_watching_template();
  reply result = {answer.status};
  if (answer.status == 200) result.prompt = json_text(answer.text, "prompt");
  if (answer.status >= 400) result.message = json_text(answer.text, "message");
  free(answer.text);
  return result;
}

static void discard(reply answer) {
  free(answer.prompt);
  free(answer.message);
}

static void report_failure(const char* name, const reply* answer) {
  const char* message = answer->message;
  const bool is_request_at_fault = answer->status == 400 || answer->status == 500;
  if (answer->status == OVERLONG_ANSWER) {
    REPORT_SERVING(rehearsal, "request", name, "unbounded", "its prompt is longer than 16 MiB");
  } else if (!message || !is_request_at_fault) {
    char reason[256];
    snprintf(reason, sizeof reason, "llama-server does not take the rehearsal's request (%.160s)",
             message ? message : "it gives no reason");
    give_up_stage(rehearsal, answer->status == NO_ANSWER ? "interrupted" : "not_judged", reason);
  } else if (!strstr(message, "bad_alloc")) {
    const template_error error = read_template_error(message);
    REPORT_SERVING(rehearsal, "request", name, error.is_deliberate ? "refused" : "failed",
                   error.reason, error.line);
  } else if (is_memory_capped()) {
    give_up_stage(rehearsal, "interrupted", SHORTAGE);
  } else {
    REPORT_SERVING(rehearsal, "request", name, "unbounded", "it asks for too much memory");
  }
}

/* Returns whether the user's words are in its prompt. */
static bool render(const chat_request* request) {
  const reply answer = ask(request->name, "/apply-template", request->body);
  const bool has_words = answer.prompt && strstr(answer.prompt, USER_WORDS);
  if (has_words) {
    const bool is_whole = strstr(answer.prompt, request->own_words) != NULL;
    REPORT_SERVING(rehearsal, "request", request->name, is_whole ? "rendered" : "ignored");
  } else if (answer.prompt) {
    REPORT_SERVING(rehearsal, "request", request->name, "empty");
    if (request == &plain) propose_for_empty_prompt(rehearsal);
  } else {
    report_failure(request->name, &answer);
  }
  discard(answer);
  return has_words;
}

/* Reports the option, if the launch has one, that such a failure of every request is about. */
static bool blames_option(const char* message) {
  static const char* const suspects[][2] = {
      {"context size", "--ctx-size"}, {"context size", "-c"},
      {"grammar", "--grammar"},       {"grammar", "--grammar-file"},
      {"grammar", "--json-schema"},   {"grammar", "--json-schema-file"},
      {"sampler", "--grammar"},       {"sampler", "--grammar-file"},
      {"sampler", "--json-schema"},   {"sampler", "--json-schema-file"},
  };
  for (size_t i = 0; i < COUNT(suspects); ++i) {
    const char* option = suspects[i][1];
    if (!strstr(message, suspects[i][0]) || !has_option(rehearsal->arguments, option, NULL))
      continue;
    REPORT_SERVING(rehearsal, "argument", option, message);
    return true;
  }
  return false;
}

/* Sends it as a client would. The server tokenises it, finds it a slot and sets up its samplers
 * and its grammar. Returns whether it came as far as the model. */
static bool submit(const chat_request* request) {
  has_reached_model = false;
  const reply answer = ask(request->name, "/v1/chat/completions", request->body);
  const bool is_taken = has_reached_model || answer.status == 200;
  const char* message = answer.message ? answer.message : "";
  /* A short context has no room for tools, and still serves other chats. */
  const bool is_explained =
      is_taken ||
      (request == &plain ? blames_option(message) : strstr(message, "context size") != NULL);
  if (!is_explained) report_failure(request->name, &answer);
  discard(answer);
  return is_taken;
}

/* Older builds serve with ChatML in place of a template that they cannot use, and only their log
 * says so. Returns their reason, within `log`, or null. */
static const char* reason_for_chatml(char* log, size_t size) {
  static const char* const leads[] = {"Chat template parsing error: ",
                                      "failed to parse chat template (defaulting to chatml): "};
  const ssize_t count = pread(STDERR_FILENO, log, size - 1, 0);
  log[count > 0 ? count : 0] = '\0';
  for (size_t i = 0; i < COUNT(leads); ++i) {
    char* found = strstr(log, leads[i]);
    if (!found) continue;
    found[strcspn(found, "\n")] = '\0';
    return found + strlen(leads[i]);
  }
  return NULL;
}

/* ChatML does for a model that stops at its marker. Returns whether it is a fault. */
static bool has_unfit_fallback(bool has_stop) {
  static char log[1 << 20];
  const char* reason = reason_for_chatml(log, sizeof log);
  if (!reason) return false;
  if (has_stop) {
    REPORT_SERVING(rehearsal, "template", "llama-server's fallback, ChatML");
    return false;
  }
  propose_jinja(rehearsal);
  const template_error error = read_template_error(reason);
  char message[1024];
  snprintf(message, sizeof message,
           "%s. So llama-server uses ChatML, at whose end of a turn this model does not stop",
           error.reason);
  REPORT_SERVING(rehearsal, "request", plain.name, "failed", message, error.line);
  return true;
}

/* A template may refuse an assistant's last word. The turn then ends as it does before a user's. */
static void report_turn_end(const void* vocabulary) {
  const reply ended = ask(with_history.name, "/apply-template",
                          BODY(FIRST_TURN, ",\"add_generation_prompt\":false"));
  const reply continued = ask(with_history.name, "/apply-template",
                              BODY(FIRST_TURN "," MESSAGE("user", NEXT_USER_WORDS), ""));
  const char* between = continued.prompt ? cut_turn_end(continued.prompt) : "";
  const char* end = ended.prompt ? cut_turn_end(ended.prompt) : between;
  const turn_ending ending = ending_of(vocabulary, end);
  if (!has_unfit_fallback(ending != ENDS_IN_MARKER) && ending != ENDS_IN_TEXT) {
    report_markers(rehearsal, vocabulary, "turn_end", end);
    if (ending == ENDS_IN_MARKER) report_markers(rehearsal, vocabulary, "next_turn", between);
  }
  discard(ended);
  discard(continued);
}

static void report_stops(const void* vocabulary) {
  report_stop_tokens(rehearsal, vocabulary);
  for (const char* const* word = rehearsal->arguments; word[0] && word[1]; ++word) {
    if (is_spelling_of(*word, "--reverse-prompt,-r")) {
      REPORT_SERVING(rehearsal, "token", "stop", "-1", word[1]);
    }
  }
}

static const char* service_of(const void* context) {
  const char* const* arguments = rehearsal->arguments;
  if (!generates_text(context) || has_option(arguments, "--embedding,--embeddings", "EMBEDDINGS")) {
    return "other";
  }
  return given_template(arguments) || template_of(started_model()) ? "chat" : "completions";
}

/* llama-server takes tools only with --jinja. Where that is its default, a launch says nothing. */
static bool asks_for_tools(void) {
  const char* const* arguments = rehearsal->arguments;
  return has_option(arguments, "--jinja", "JINJA") && !has_option(arguments, "--no-jinja", NULL);
}

static void chat(void) {
  /* With its clock stopped, the server does not unload the model for --sleep-idle-seconds. */
  static const redirection calls[] = {{"llama_decode", turn_batch_away},
                                      {"ggml_time_ms", do_nothing}};
  redirect_all_calls(calls, COUNT(calls));
  if (template_of(started_model())) propose_own_template(rehearsal);
  if (!render(&plain) || !submit(&plain)) return;
  render(&with_system);
  render(&with_history);
  if (asks_for_tools() && render(&with_tools)) submit(&with_tools);
  const void* vocabulary = vocabulary_of(started_model());
  report_turn_end(vocabulary);
  report_stops(vocabulary);
}

void send_first_requests(const archreg_rehearsal* new_rehearsal, const void* context) {
  rehearsal = new_rehearsal;
  enter_stage(rehearsal, "serving");
  const char* service = service_of(context);
  REPORT_SERVING(rehearsal, "serves", service);
  if (strcmp(service, "chat") == 0) chat();
  enter_stage(rehearsal, NULL);
}
