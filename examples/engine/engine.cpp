// How an engine starts: it asks archreg about the model before it loads anything itself.
// Build it with CMake, or: c++ -std=c++17 engine.cpp $(pkg-config --cflags --libs archreg)

#include <iostream>

#include <archreg/archreg.hpp>

int main(int count, char** arguments) try {
  if (count != 2) {
    std::cerr << "usage: example_engine MODEL\n";
    return 2;
  }
  const archreg::Answer answer = archreg::Client().check(arguments[1]);
  if (const auto why = answer.diagnosis()) {
    std::cerr << (why->is_warning ? "warning: " : "error: ") << why->summary << ' ' << why->remedy
              << '\n';
  } else if (!answer.is_supported()) {
    std::cerr << "error: no plugin provides " << answer.architecture() << '\n';
  }
  if (!answer.is_supported()) return 1;

  const bool has_lora = answer.get_bool("supports_lora").value_or(false);
  std::cout << "serving " << answer.architecture() << " from " << answer.plugin()
            << (has_lora ? ", with LoRA\n" : "\n");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "cannot ask archreg: " << error.what() << '\n';
  return 4;
}
