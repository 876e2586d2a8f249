/* Calls every function of libarchreg 0.1, through that version's own header. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "archreg/archreg.h"

static const char* shown(const char* text) { return text != NULL ? text : "(null)"; }

static void print(archreg_answer* answer) {
  bool flag = false;
  int64_t count = 0;
  double ratio = 0;
  archreg_answer_get_bool(answer, "flag", &flag);
  archreg_answer_get_integer(answer, "count", &count);
  archreg_answer_get_number(answer, "ratio", &ratio);
  printf("%d %s %s %s\n", archreg_answer_status(answer), shown(archreg_answer_architecture(answer)),
         shown(archreg_answer_plugin(answer)), shown(archreg_answer_error(answer)));
  printf("  %d %" PRId64 " %g %s %s %s %.11s\n", flag, count, ratio,
         shown(archreg_answer_get_string(answer, "text")),
         shown(archreg_answer_get_item(answer, "items", 0)),
         shown(archreg_answer_suggestion(answer, 0)), archreg_answer_json(answer));
  printf("  %s %s %d %d\n  %s\n  %s\n", shown(archreg_answer_cause(answer)),
         shown(archreg_answer_culprit(answer)), archreg_answer_is_proven(answer),
         archreg_answer_is_warning(answer), shown(archreg_answer_summary(answer)),
         shown(archreg_answer_remedy(answer)));
  archreg_answer_free(answer);
}

int main(void) {
  archreg_client* client = archreg_open("{\"plugin_files\": [\"libkept.so\"]}");
  const char* const required[] = {"flag", NULL};
  archreg_request request = {sizeof request, required, "libkept", archreg_cancel_token_new()};
  const char* config = "{\"architectures\": [\"Working\"]}";
  print(archreg_query(client, "Workin"));
  print(archreg_query(client, "Broken"));
  print(archreg_query_with(client, "Working", &request));
  print(archreg_check(client, "model.gguf", &request));
  print(archreg_check_config(client, config, strlen(config), NULL));
  print(archreg_list(client, NULL));
  archreg_cancel(request.cancel);
  print(archreg_query_with(client, "Working", &request));
  archreg_cancel_token_free(request.cancel);
  archreg_close(client);

  const char* const environment[] = {"ARCHREG_PLUGIN_FILES=libkept.so", "ARCHREG_CACHE_DIR=cache",
                                     "ARCHREG_CONFIG=/dev/null", "KEPT_MOOD=declining", NULL};
  client = archreg_open_with_environment(NULL, environment);
  print(archreg_query(client, "Working"));
  archreg_close(client);
  return archreg_version()[0] == '\0';
}
