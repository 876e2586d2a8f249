/* A complete plugin. From the project's root:
 *   cc -shared -fPIC -Iplugins/include plugins/example/example.c -o libexample.so */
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

ARCHREG_PLUGIN(describe_example)
