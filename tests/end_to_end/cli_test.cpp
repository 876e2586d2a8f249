#include <sys/stat.h>

#include <filesystem>

#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {

using Cli = Sandbox;

TEST_F(Cli, AnswersWithTypedCapabilities) {
  plugin("libexample");
  const Finished asked = query();
  EXPECT_EQ(asked.code, 0);
  EXPECT_EQ(asked.err, "");
  const Document document = asked.json();
  EXPECT_EQ(document["schema"], 1);
  EXPECT_EQ(document["status"], "supported");
  EXPECT_EQ(document["diagnosis"], nullptr);
  EXPECT_EQ(document["results"][0]["plugin"], "libexample");
  EXPECT_EQ(document["results"][0]["capabilities"],
            Document::parse(R"({"dtypes": ["float16", "bfloat16"],
      "is_text_generation_model": true, "max_context_length": 8192, "supports_lora": true,
      "supports_multimodal": false})"));
}

TEST_F(Cli, ExitsByStatus) {
  EXPECT_EQ(query().code, 3);
  EXPECT_EQ(diagnosis()["cause"], "no_plugins");
  plugin("libexample");
  const Finished slip = query("ExampleForCasualLM");
  EXPECT_EQ(slip.code, 1);
  EXPECT_THAT(texts(slip.json()["suggestions"]), ElementsAre(example));
  EXPECT_EQ(query(example, {"--require", "supports_lora"}).code, 0);
  EXPECT_EQ(query(example, {"--require", "supports_multimodal"}).code, 1);
  EXPECT_EQ(query(example, {"--require", "supports_pp"}).code, 3);
  EXPECT_EQ(diagnosis({"--require", "supports_pp"})["cause"], "missing_capability");
  EXPECT_EQ(diagnosis({"--require", "supports_pp"})["culprit"], "supports_pp");
}

TEST_F(Cli, ReportsWrongUsageAndItsOwnTroubleAsJson) {
  const std::vector<std::pair<Words, int>> cases{
      {{"query", "--json"}, 2},
      {{"query", "", "--json"}, 2},
      {{"list", "--json", "--nonsense"}, 2},
      {{"list", "--json", "--plugin-dir", "absent"}, 2},
      {{"list", "--json", "--plugin-dir", "plugins", "--plugin", "absent"}, 2},
      {{"list", "--json", "--config", "/dev/zero"}, 2},
      {{"list", "--json", "--server", "unix:absent", "--refresh"}, 2},
      {{"list", "--json", "--server", "unix:absent"}, 4}};
  for (const auto& [arguments, code] : cases) {
    const Finished refused = archreg(arguments);
    EXPECT_EQ(refused.code, code) << refused;
    EXPECT_EQ(refused.json().size(), 2);
    EXPECT_THAT(refused.json()["error"].get<std::string>(), Not(IsEmpty()));
  }
}

TEST_F(Cli, BlamesNoPluginForABrokenInstallation) {
  plugin("libexample");
  install();
  for (const std::string part : {"worker", "supervisor", "cli"}) {
    remove("prefix/libexec/archreg/archreg-" + part);
    const Finished asked = query();
    EXPECT_EQ(asked.code, 4) << asked;
    EXPECT_THAT(text(asked.json()["error"]), HasSubstr("archreg-" + part));
  }
}

TEST_F(Cli, LetsABrokenPluginCastDoubtOnlyOnNamesThatItMightProvide) {
  plugin("libexample");
  plugin("libnoted", on_load("abort();"), named("Noted"));
  library("plugins/libhelper.so", "int helper;");
  EXPECT_EQ(query("Noted").json()["status"], "failed");
  EXPECT_EQ(query("Unknown").json()["status"], "unsupported");

  library("plugins/libnameless.so", on_load("abort();"));
  const Finished unknown = query("Unknown");
  EXPECT_EQ(unknown.code, 3);
  EXPECT_EQ(unknown.json()["status"], "undetermined");
  EXPECT_EQ(unknown.json()["diagnosis"]["culprit"], path("plugins/libnameless.so"));
  EXPECT_EQ(answer()["status"], "supported");
  EXPECT_EQ(diagnosis(), nullptr);
  EXPECT_EQ(query("Unknown", {"--plugin", "libexample"}).code, 1);
}

TEST_F(Cli, ListsFailuresGroupedByCause) {
  const std::string dependency = library("libgone.so", "");
  for (const std::string name : {"A", "B"})
    plugin("lib" + name, "", named(name) + Words{dependency});
  plugin("libexample");
  const Finished listed = archreg({"list", "--plugin-dir", "plugins"});
  EXPECT_EQ(listed.code, 0);
  EXPECT_THAT(listed.out,
              HasSubstr("A                   failed     libA        missing_library\n"));
  EXPECT_THAT(listed.out, HasSubstr("2 architectures need libgone.so in libA, libB: A, B\n"));
  const Document list = archreg({"list", "--json", "--plugin-dir", "plugins"}).json();
  EXPECT_EQ(list["plugins"].size(), 3);
  EXPECT_EQ(without_cache(list["architectures"][2]), without_cache(answer()));
}

TEST_F(Cli, InspectsAFileByItsBareName) {
  plugin("libexample");
  std::filesystem::copy(path("plugins/libexample.so"), path("libm.so.6"));
  const Finished inspected = archreg({"inspect", "libm.so.6", "--json"});
  EXPECT_EQ(inspected.code, 0);
  EXPECT_EQ(inspected.json()["architectures"][0]["architecture"], example);
}

TEST_F(Cli, KeepsEscapesAndBadBytesFromTerminalsAndJson) {
  plugin("lib\x1b[2J\xff",
         on_load(R"(fputs("\033]0;owned\a \xff\xfe \xc2\x9b tail\n", stderr); abort();)"));
  const Finished asked = query();
  EXPECT_EQ(asked.code, 3);
  EXPECT_EQ(asked.json()["diagnosis"]["evidence"]["signal"], "SIGABRT");
  EXPECT_THAT(text(asked.json()["diagnosis"]["evidence"]["stderr"]), EndsWith("tail\n"));
  for (const Words& command : {Words{"query", example},
                               {"query", example, "--json"},
                               {"list"},
                               {"doctor"},
                               {"cache", "explain"},
                               {"cache", "warm"},
                               {"list", "--plugin", "\x1b"}}) {
    const Finished shown = archreg(command + Words{"--plugin-dir", "plugins"});
    EXPECT_EQ((shown.out + shown.err).find_first_of("\x1b\a\xff\xfe\x9b"), std::string::npos)
        << shown;
  }
}

TEST_F(Cli, EndsTextWithCauseAndRemedy) {
  plugin("libexample", on_load("abort();"));
  EXPECT_THAT(
      archreg({"query", example, "--plugin-dir", "plugins"}).out,
      testing::ContainsRegex("\nCause: [^\n]*SIGABRT[^\n]*\nFix:   [^\n]*libexample.so[^\n]*\n$"));
}

TEST_F(Cli, ColoursOnlyATerminalAndHonoursNoColor) {
  plugin("libexample");
  const Words on_terminal{"script", "-qec", archreg_program + " list --plugin-dir plugins",
                          "/dev/null"};
  EXPECT_THAT(run(on_terminal).out, HasSubstr("\x1b[32msupported"));
  variables["NO_COLOR"] = "1";
  EXPECT_THAT(run(on_terminal).out,
              testing::AllOf(HasSubstr("supported"), Not(HasSubstr("\x1b[3"))));
}

TEST_F(Cli, ShowsProgressOnStderrDuringALongScan) {
  plugin("libslow", on_load("while (access(\"go\", F_OK)) usleep(1000);"));
  const auto scan = start(launcher + Words{"list", "--json", "--plugin-dir", "plugins"});
  EXPECT_TRUE(eventually(
      [&] { return scan->err().find("inspecting libslow: starting it") != std::string::npos; }));
  write("go", "");
  EXPECT_EQ(scan->wait().json()["architectures"][0]["status"], "supported");
}

TEST_F(Cli, InspectsInParallel) {
  // Each finishes only once the other has started.
  plugin("libA", on_load(R"(creat("a", 0666); while (access("b", F_OK)) usleep(1000);)"),
         named("A"));
  plugin("libB", on_load(R"(creat("b", 0666); while (access("a", F_OK)) usleep(1000);)"),
         named("B"));
  EXPECT_EQ(query("A", {"--jobs", "2", "--timeout", "30"}).code, 0);
}

TEST_F(Cli, UsesTheInstalledFolderWhenNothingIsNamed) {
  const std::string prefix = install();
  std::filesystem::copy(prefix + "/lib/archreg/example/libexample.so",
                        prefix + "/lib/archreg/plugins");
  EXPECT_EQ(archreg({"query", example}).code, 0);
  EXPECT_EQ(query().code, 3);
}

TEST_F(Cli, FindsTheSettingsFileUnderXdgConfigHome) {
  plugin("libexample");
  write("xdg/archreg/config.yaml",
        "plugin_files:\n  - {path: ../../plugins/libexample.so, id: mine}\n");
  variables.erase("ARCHREG_CONFIG");
  variables["XDG_CONFIG_HOME"] = path("xdg");
  EXPECT_EQ(archreg({"query", example, "--json"}).json()["results"][0]["plugin"], "mine");
}

TEST_F(Cli, DoesNotWaitOnAFifoInThePlaceOfAFile) {
  mkfifo(path("plugins/libfifo.so").c_str(), 0666);
  EXPECT_EQ(diagnosis({"--config", "plugins/libfifo.so"})["cause"], "invalid_binary");
}

TEST_F(Cli, DoctorExitsByFailuresAndMasksSecrets) {
  plugin("libexample");
  variables["HF_TOKEN"] = "very-private-value";
  variables["UNRELATED"] = "not-for-the-report";
  variables["LD_LIBRARY_PATH"] = "/opt/very-private-value";
  variables["LD_PRELOAD"] = "libabsent.so";
  const Words doctor{"doctor", "--plugin-dir", "plugins", "--env", "MY_API_KEY=another-secret"};
  const Finished healthy = archreg(doctor + Words{"--json"});
  EXPECT_EQ(healthy.code, 0);
  EXPECT_EQ(healthy.json()["environment"]["LD_LIBRARY_PATH"], "/opt/[masked]");
  EXPECT_THAT(texts(healthy.json()["preloads"]["not_found"]), ElementsAre("libabsent.so"));

  plugin(
      "libleaky",
      on_load(R"(fprintf(stderr, "%s %s", getenv("HF_TOKEN"), getenv("MY_API_KEY")); abort();)"));
  for (const Words& options : {Words{}, {"--json"}}) {
    const Finished report = archreg(doctor + options);
    EXPECT_EQ(report.code, 3);
    EXPECT_THAT(report.out, HasSubstr("[masked] [masked]"));
    for (const char* hidden : {"very-private", "another-secret", "not-for-the-report"}) {
      EXPECT_THAT(report.out, Not(HasSubstr(hidden)));
    }
  }
  EXPECT_EQ(run({"grep", "-rq", "another-secret", "cache"}).code, 1);
}

}  // namespace
}  // namespace harness
