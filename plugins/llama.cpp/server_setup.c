#include "server_setup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "own_client.h"
#include "stages.h"
#include "template_watch.h"
#include "turn_ends.h"
#include "witness.h"

static const archreg_rehearsal* rehearsal;
static void (*stop)(int code);

const char* given_template(const char* const* arguments) {
  const char* file = option_value(arguments, "--chat-template-file", "CHAT_TEMPLATE_FILE");
  const char* text = option_value(arguments, "--chat-template", "CHAT_TEMPLATE");
  if (file) return file;
  return text && *text ? "--chat-template" : NULL;
}

/* The last thing that the server asks of the model before it parses the template. Its own
 * functions for that are not exported by every build. */
static bool adds_end_token(const void* vocabulary) {
  ENGINE_FUNCTION(bool, llama_vocab_get_add_eos, const void*);
  if (is_in_stage("serving") || !has_context()) return llama_vocab_get_add_eos(vocabulary);
  const bool is_given = given_template(rehearsal->arguments) != NULL;
  const bool is_models = !is_given && template_of(started_model());
  if (is_models) REPORT_SERVING(rehearsal, "template", rehearsal->model_path);
  if (is_models || is_given) watch_template(AT_START);
  return llama_vocab_get_add_eos(vocabulary);
}

/* The server would go on, and then say that it cannot bind its port. */
static void refuse_tls_file(const char* option, const char* path) {
  ENGINE_FUNCTION(unsigned long, ERR_get_error, void);
  ENGINE_FUNCTION(void, ERR_error_string_n, unsigned long, char*, size_t);
  char reason[256];
  ERR_error_string_n(ERR_get_error(), reason, sizeof reason);
  char message[PATH_MAX + 512];
  snprintf(message, sizeof message, "OpenSSL cannot use %s '%s': %s", option, path, reason);
  enter_stage(rehearsal, "serving");
  stop(rehearsal->refuse(message));
}

static int load_certificate(void* context, const char* path) {
  ENGINE_FUNCTION(int, SSL_CTX_use_certificate_chain_file, void*, const char*);
  rehearsal->depend_on_file(path);
  const int result = SSL_CTX_use_certificate_chain_file(context, path);
  if (result != 1) refuse_tls_file("--ssl-cert-file", path);
  return result;
}

static int load_key(void* context, const char* path, int format) {
  ENGINE_FUNCTION(int, SSL_CTX_use_PrivateKey_file, void*, const char*, int);
  rehearsal->depend_on_file(path);
  const int result = SSL_CTX_use_PrivateKey_file(context, path, format);
  if (result != 1) refuse_tls_file("--ssl-key-file", path);
  use_tls();
  return result;
}

/* The server only looks whether these are there, which opens no file. */
static void depend_on_folders(void) {
  static const char* const options[][2] = {
      {"--path", "STATIC_PATH"}, {"--slot-save-path", NULL}, {"--media-path", NULL}};
  for (size_t i = 0; i < COUNT(options); ++i) {
    const char* folder = option_value(rehearsal->arguments, options[i][0], options[i][1]);
    if (folder && *folder) rehearsal->depend_on_file(folder);
  }
}

/* The arguments have been parsed by now. */
static void start_backend(void) {
  ENGINE_FUNCTION(void, llama_backend_init, void);
  stop_watching_template();
  llama_backend_init();
}

void follow_setup(const archreg_rehearsal* new_rehearsal, void (*new_stop)(int code)) {
  static const redirection calls[] = {
      {"llama_backend_init", start_backend},
      {"llama_vocab_get_add_eos", adds_end_token},
      {"SSL_CTX_use_certificate_chain_file", load_certificate},
      {"SSL_CTX_use_PrivateKey_file", load_key},
  };
  rehearsal = new_rehearsal;
  stop = new_stop;
  redirect_all_calls(calls, COUNT(calls));
  depend_on_folders();
  const char* source = given_template(rehearsal->arguments);
  if (!source) return;
  REPORT_SERVING(rehearsal, "template", source);
  /* The parser of the arguments tries it. */
  watch_template(AT_START);
}
