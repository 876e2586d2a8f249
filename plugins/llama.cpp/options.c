#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "templates.h"

/* An entry of the help has names and a hint of the values, as in "-sm, --split-mode {none,row}".
 * Its description starts in this column, or else on the next line. */
enum { DESCRIPTION_COLUMN = 40, MOST_NAMES = 16 };

typedef struct {
  const char* names[MOST_NAMES];
  int name_count;
  const char* hint;
  const char* description;
} help_entry;

/* `text` is cut up. */
static help_entry read_entry(char* text) {
  help_entry entry = {.hint = "", .description = ""};
  size_t end = strcspn(text, "\n");
  if (end > DESCRIPTION_COLUMN && strncmp(text + DESCRIPTION_COLUMN - 2, "  ", 2) == 0)
    end = DESCRIPTION_COLUMN - 1;
  if (text[end]) entry.description = text + end + 1;
  while (end > 0 && text[end - 1] == ' ') --end;
  text[end] = '\0';
  while (*text == '-' && entry.name_count < MOST_NAMES) {
    entry.names[entry.name_count++] = text;
    char* after = text + strcspn(text, ", ");
    text = after + strspn(after, ", ");
    *after = '\0';
  }
  entry.hint = text;
  return entry;
}

/* "<tensor name pattern>=<buffer type>" is one value, and "START END" are two. */
static int count_values(const char* hint) {
  int count = *hint != '\0';
  for (int depth = 0; *hint; ++hint) {
    depth += (*hint == '<') - (*hint == '>');
    count += depth == 0 && *hint == ' ';
  }
  return count;
}

static void append_choices(char* text, size_t size, const char* first, size_t length) {
  size_t used = strlen(text);
  for (size_t i = 0; i < length && used + 1 < size; ++i) {
    if (first[i] != ' ') text[used++] = (char)(first[i] == '|' ? ',' : first[i]);
  }
  text[used] = '\0';
}

static void find_choices(const help_entry* entry, char* choices, size_t size) {
  static const char lead[] = "allowed values:";
  const char* hint = entry->hint;
  const char* allowed = strstr(entry->description, lead);
  *choices = '\0';
  if (allowed) {
    append_choices(choices, size, allowed + strlen(lead), strcspn(allowed + strlen(lead), "\n"));
  } else if (*hint == '{' || (*hint && strchr("[<", *hint) && strchr(hint, '|'))) {
    append_choices(choices, size, hint + 1, strcspn(hint + 1, "}]>"));
  } else if (strcmp(entry->names[0], "--chat-template") == 0) {
    list_built_in_templates(choices, size);
  }
}

static void report_names(const archreg_rehearsal* rehearsal, const help_entry* entry, int first,
                         int end) {
  char names[512] = "";
  for (int i = first; i < end; ++i) {
    const size_t used = strlen(names);
    snprintf(names + used, sizeof names - used, "%s%s", i > first ? "," : "", entry->names[i]);
  }
  char choices[2048];
  find_choices(entry, choices, sizeof choices);
  char text[sizeof names + sizeof choices + 16];
  snprintf(text, sizeof text, "%s %d%s%s", names, count_values(entry->hint), *choices ? " " : "",
           choices);
  if (first < end) rehearsal->set_fact("option", text);
}

static bool starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

/* A switch shares its entry with its opposite: "-kvo, --kv-offload, -nkvo, --no-kv-offload". */
static int first_opposite(const help_entry* entry) {
  int after_last_long = 0;
  for (int i = 0; i < entry->name_count; ++i) {
    if (starts_with(entry->names[i], "--no-")) return after_last_long;
    if (starts_with(entry->names[i], "--")) after_last_long = i + 1;
  }
  return entry->name_count;
}

static void report_entry(const archreg_rehearsal* rehearsal, char* text) {
  const help_entry entry = read_entry(text);
  if (starts_with(entry.names[0], "---") || strstr(entry.description, "has been removed")) return;
  const int opposite = first_opposite(&entry);
  report_names(rehearsal, &entry, 0, opposite);
  report_names(rehearsal, &entry, opposite, entry.name_count);
}

void report_options(const archreg_rehearsal* rehearsal, FILE* help) {
  char* text = NULL;
  size_t room = 0;
  fseek(help, 0, SEEK_SET);
  char* next = getdelim(&text, &room, '\0', help) > 0 ? strstr(text, "\n-") : NULL;
  while (next) {
    char* entry = next + 1;
    next = strstr(entry, "\n-");
    if (next) *next = '\0';
    report_entry(rehearsal, entry);
  }
  free(text);
}
