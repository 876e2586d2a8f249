#include "templates.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "arguments.h"
#include "proposals.h"
#include "redirect.h"

#define WITHOUT_TEMPLATE "!--chat-template !LLAMA_ARG_CHAT_TEMPLATE"
#define WITHOUT_JINJA "!--jinja !LLAMA_ARG_JINJA"

enum { MOST_TEMPLATES = 256 };

static int built_in_templates(const char* names[MOST_TEMPLATES]) {
  OPTIONAL_FUNCTION(int32_t, llama_chat_builtin_templates, const char**, size_t);
  const int count =
      llama_chat_builtin_templates ? llama_chat_builtin_templates(names, MOST_TEMPLATES) : 0;
  return count < MOST_TEMPLATES ? count : MOST_TEMPLATES;
}

void list_built_in_templates(char* text, size_t size) {
  const char* names[MOST_TEMPLATES];
  const int count = built_in_templates(names);
  *text = '\0';
  for (int i = 0; i < count; ++i) {
    const size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", i > 0 ? "," : "", names[i]);
  }
}

static bool has_same_letters(const char* first, const char* second) {
  for (;; ++first, ++second) {
    first += strspn(first, "-_");
    second += strspn(second, "-_");
    if (tolower((unsigned char)*first) != tolower((unsigned char)*second)) return false;
    if (!*first) return true;
  }
}

static const char* built_in_like(const char* word) {
  const char* names[MOST_TEMPLATES];
  for (int i = built_in_templates(names) - 1; i >= 0; --i) {
    if (has_same_letters(names[i], word)) return names[i];
  }
  return NULL;
}

/* The value of --chat-template, if it is one word and no Jinja. */
static const char* given_word(const archreg_rehearsal* rehearsal) {
  const char* value = option_value(rehearsal->arguments, "--chat-template", "CHAT_TEMPLATE");
  return value && *value && !strpbrk(value, "{ \n") ? value : NULL;
}

static bool has_jinja(const archreg_rehearsal* rehearsal) {
  return has_option(rehearsal->arguments, "--jinja", "JINJA");
}

/* Other engines take a file's path with that option. */
static bool names_file(const archreg_rehearsal* rehearsal, const char* word) {
  if (!strpbrk(word, "./")) return false;
  rehearsal->depend_on_file(word);
  struct stat status;
  if (stat(word, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  propose(rehearsal, TRY, WITHOUT_TEMPLATE " --chat-template-file %s", word);
  return true;
}

void propose_jinja(const archreg_rehearsal* rehearsal) {
  if (!has_jinja(rehearsal) && !has_option(rehearsal->arguments, "--no-jinja", NULL))
    propose(rehearsal, TRY, "--jinja");
}

void propose_for_refused_template(const archreg_rehearsal* rehearsal) {
  const char* word = given_word(rehearsal);
  if (word) {
    names_file(rehearsal, word);
  } else {
    propose_jinja(rehearsal);
  }
}

void propose_for_empty_prompt(const archreg_rehearsal* rehearsal) {
  const char* word = given_word(rehearsal);
  const char* name = word && !names_file(rehearsal, word) ? built_in_like(word) : NULL;
  if (!name) return;
  /* Older builds use Jinja only on request, and have no --no-jinja. */
  if (has_jinja(rehearsal)) propose(rehearsal, TRY, "--chat-template %s " WITHOUT_JINJA, name);
  propose(rehearsal, TRY, "--chat-template %s " WITHOUT_JINJA " --no-jinja", name);
}

void propose_own_template(const archreg_rehearsal* rehearsal) {
  if (given_word(rehearsal)) propose(rehearsal, RESORT, WITHOUT_TEMPLATE " !--no-jinja");
}
