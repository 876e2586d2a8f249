#pragma once

#include <gmock/gmock.h>

#include "tests/harness/child.hpp"

namespace harness {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline const std::string example = "ExampleForCausalLM";
inline const std::string archreg_program = BUILD_FOLDER "/bin/archreg";

// A string member of a document, for matchers; anything else as JSON.
std::string text(const Document& value);
Words texts(const Document& values);

// C that runs `body` as a library is loaded, or as its process exits.
std::string on_load(const std::string& body);
std::string on_exit(const std::string& body);

// Where tools/install-engines put something; empty if it is not there.
std::string installed_engine(const std::string& relative_path);

// Skips the test, or fails it where everything is meant to be installed.
#define REQUIRE_PRESENT(condition, what)                                        \
  if (!(condition)) {                                                           \
    ASSERT_EQ(getenv("ARCHREG_TESTS_MUST_RUN"), nullptr) << "needs " << (what); \
    GTEST_SKIP() << "needs " << (what);                                         \
  }

// A temporary folder with plugins/ and a cache, in which programs run with a bare environment.
// The test fails if any process outlives it.
class Sandbox : public testing::Test {
 public:
  Sandbox();
  ~Sandbox() override;

  std::string path(const std::string& name) const { return root + "/" + name; }
  std::string write(const std::string& name, const std::string& content) const;
  std::string read(const std::string& name) const { return read_whole(path(name)); }
  void remove(const std::string& name) const;

  // These compile C, or C++ if `flags` holds -lstdc++, with the common headers included, and return
  // the path. Outputs are replaced by rename.
  std::string library(const std::string& name, const std::string& code, const Words& flags = {});
  std::string program(const std::string& name, const std::string& code, const Words& flags = {});
  // The example plugin, with `code` linked in, as plugins/NAME.so.
  std::string plugin(const std::string& name, const std::string& code = "",
                     const Words& flags = {});
  // A plugin with no ELF note whose describe function has `body`, and `host` in scope.
  std::string describing(const std::string& name, const std::string& body,
                         const std::string& code = "", const Words& flags = {});
  static Words named(const std::string& architecture);  // Flags for plugin().

  // Code for a plugin that counts its loads, and the count.
  std::string counting() const;
  std::size_t loads() const { return read("loads").size(); }

  std::unique_ptr<Child> start(const Words& command) const;
  Finished run(const Words& command) const { return start(command)->wait(); }
  Finished archreg(const Words& arguments) const { return run(launcher + arguments); }

  // With --json and the sandbox's plugins.
  Finished query(const std::string& name = example, const Words& options = {}) const;
  Document answer(const Words& options = {}) const { return query(example, options).json(); }
  Document diagnosis(const Words& options = {}) const { return answer(options)["diagnosis"]; }
  bool is_hit(const Words& options = {}) const;

  // Later calls use an installed copy, as a user who is not root.
  void become_ordinary_user();
  std::string install();

  // Real OpenSSL policies; each returns the configuration file's path.
  std::string policy_without_md5();
  std::string policy_without_digests() const;

  std::string root;
  Variables variables;
  Words launcher{archreg_program};

 private:
  std::string compile(const std::string& name, const std::string& code, const Words& flags);
  int sources_ = 0;
};

// Less what may differ between two true answers.
Document without_cache(Document answer);

}  // namespace harness
