/* A complete plugin. From the project's root:
 *   cc -shared -fPIC -Iplugins/include plugins/example/example.c -o libexample.so */
#include <stdio.h>
#include <string.h>

#include <archreg/plugin.h>

#ifndef EXAMPLE_ARCHITECTURE
#define EXAMPLE_ARCHITECTURE "ExampleForCausalLM"
#endif

ARCHREG_DECLARE_ARCHITECTURE(EXAMPLE_ARCHITECTURE);

static int describe_example(const archreg_host* host) {
  const char* name = EXAMPLE_ARCHITECTURE;
  host->set_version("1.0");
  host->add_format("huggingface");
  host->add_architecture(name);
  host->set_bool(name, "is_text_generation_model", true);
  host->set_bool(name, "supports_lora", true);
  host->set_bool(name, "supports_multimodal", false);
  host->set_integer(name, "max_context_length", 8192);
  host->add_to_list(name, "dtypes", "float16");
  host->add_to_list(name, "dtypes", "bfloat16");
  return 0;
}

/* A real plugin calls its engine's own start-up code here. This engine has one option. */
static int rehearse_example(const archreg_rehearsal* rehearsal) {
  rehearsal->begin_stage("config");
  for (const char* const* argument = rehearsal->arguments; *argument; ++argument) {
    if (strcmp(*argument, "--eager") == 0) continue;
    char message[256];
    snprintf(message, sizeof message, "unknown argument: %s", *argument);
    rehearsal->set_fact("argument", *argument);
    rehearsal->set_fact("values", "--eager");
    return rehearsal->refuse(message);
  }
  rehearsal->end_stage("config", "passed", NULL);

  /* This engine loads nothing. A step that it took, but that could not be rehearsed, would be
   * "not_judged". */
  const char* reason = "the example engine has no such step";
  rehearsal->end_stage("tokenizer", "waived", reason);
  rehearsal->end_stage("build", "waived", reason);
  rehearsal->end_stage("weights", "waived", reason);
  return 0;
}

ARCHREG_REHEARSING_PLUGIN(describe_example, rehearse_example)
