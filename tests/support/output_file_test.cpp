#include "support/output_file.hpp"

#include "support/error.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
namespace {

using Outputs = harness::Sandbox;

TEST_F(Outputs, ReplaceNothingButAnEmptyFileOrTheirOwnKind) {
  const std::vector<std::pair<const OutputKind*, std::string>> files{
      {&outputs::junit, "<?xml version=\"1.0\"?>\n<testsuites>"},
      {&outputs::report, "{\n  \"schema\": 1,\n  \"program\": null"},
      {&outputs::skeleton, "archreg-skeleton 1 90\n"},
      {&outputs::termination_log, "Cause (crash): It crashes."},
      {&outputs::trace, R"({"schema":1,"displayTimeUnit":"ms","traceEvents":[]})"},
      {nullptr, "GGUF"},
      {nullptr, R"({"configurations": [{"program": "a.py"}]})"},
      {nullptr, R"({"architectures": []})"},
      {nullptr, "<?xml version=\"1.0\"?>\n<project>"},
      {nullptr, "#!/bin/sh\n"}};
  for (const auto& [kind, own] : files) {
    if (kind == nullptr) continue;
    OutputFile(write("file.xml", ""), *kind).write("new");
    EXPECT_EQ(read("file.xml"), "new");
    for (const auto& [other, content] : files) {
      const std::string file = write("file.xml", content);
      if (other == kind) {
        OutputFile(file, *kind).write("new");
      } else {
        EXPECT_THROW(OutputFile(file, *kind).write("new"), UsageError) << content;
      }
      EXPECT_EQ(read("file.xml"), other == kind ? "new" : content);
    }
  }
}

}  // namespace
}  // namespace archreg
