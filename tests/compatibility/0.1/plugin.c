/* Calls every function of ABI 1.0, through that version's own header. */
#include "archreg/plugin.h"

#include <stdlib.h>

ARCHREG_DECLARE_ARCHITECTURE("Working");
ARCHREG_DECLARE_ARCHITECTURE("Broken");

static int describe(const archreg_host* host) {
  host->depend_on_file("/etc/kept.conf");
  host->depend_on_variable("KEPT_MOOD");
  const char* mood = getenv("KEPT_MOOD");
  if (mood != NULL) return mood[0] == 'd' ? host->decline(mood) : host->fail(mood);

  host->set_version("0.1");
  host->add_format("gguf");
  host->add_architecture("Working");
  host->set_bool("Working", "flag", host->engine_path == NULL);
  host->set_integer("Working", "count", -5000000000);
  host->set_number("Working", "ratio", 0.25);
  host->set_string("Working", "text", "words");
  host->add_to_list("Working", "items", "first");
  host->add_architecture("Broken");
  host->fail_architecture("Broken", "on purpose");
  return 0;
}

ARCHREG_PLUGIN(describe)
