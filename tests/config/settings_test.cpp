#include <random>

#include "cli/command_line.hpp"
#include "config/load.hpp"
#include "support/error.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

class SettingsFile : public Sandbox {
 protected:
  Settings load(const std::string& yaml, const Strings& flags = {},
                const Strings& assignments = {}) {
    const CommandLine line =
        parse_command_line(Strings{"list", "--config", write("etc/a.yaml", yaml)} + flags);
    return load_settings(line.flags, line.config_file,
                         Environment(assignments + Strings{"HOME=/home/u"}));
  }

  std::string refusal(const std::string& yaml, const Strings& flags = {},
                      const Strings& assignments = {}) {
    try {
      load(yaml, flags, assignments);
    } catch (const UsageError& error) {
      return error.what();
    }
    return "accepted";
  }
};

TEST_F(SettingsFile, FlagsWinOverVariablesWhichWinOverTheFile) {
  EXPECT_EQ(load("timeout: 1").timeout, 1);
  EXPECT_EQ(load("timeout: 1", {}, {"ARCHREG_TIMEOUT=2"}).timeout, 2);
  EXPECT_EQ(load("timeout: 1", {"--timeout", "3.5"}, {"ARCHREG_TIMEOUT=2"}).timeout, 3.5);
  EXPECT_THAT(load("plugin_dirs: [/a]", {}, {"ARCHREG_PLUGIN_DIRS=/b:/c"}).plugin_dirs,
              ElementsAre("/b", "/c"));
  EXPECT_THAT(load("plugin_dirs: [/a]", {"--plugin-dir", "/d,e", "--plugin-dir=/f"}).plugin_dirs,
              ElementsAre("/d,e", "/f"));
}

TEST_F(SettingsFile, NamesAnUnknownKeysFileLineAndNearestKey) {
  EXPECT_EQ(refusal("# notes\ntimeout: 1\ncache-dir: /x\n"),
            path("etc/a.yaml") + ":3: unknown key 'cache-dir'; did you mean 'cache_dir'?");
  EXPECT_THAT(refusal("plugin_dir: /x"), HasSubstr("'plugin_dirs'"));
}

TEST_F(SettingsFile, SaysWhatIsAllowed) {
  EXPECT_THAT(refusal("hash: sha1"),
              HasSubstr(":1: hash: expected one of auto, md5, sha256, xxh3"));
  for (const char* bad : {"soon", "0", "-1", "nan", "inf", "1,5", "10s"}) {
    EXPECT_THAT(refusal("", {std::string("--timeout=") + bad}),
                HasSubstr("--timeout: expected a number of seconds"));
  }
  EXPECT_THAT(refusal("", {}, {"ARCHREG_MEMORY_LIMIT=2G"}),
              HasSubstr("ARCHREG_MEMORY_LIMIT: expected a whole number of MiB"));
  EXPECT_THAT(refusal("timeout: [1]"), HasSubstr("one value"));
  EXPECT_THAT(refusal("cache_dir: ~"), HasSubstr("null"));
}

TEST_F(SettingsFile, ReadsFilesAsWindowsSavesThem) {
  const Settings settings = load("\xef\xbb\xbftimeout: 7\r\nplugin_dirs:\r\n  - /a\r\n");
  EXPECT_EQ(settings.timeout, 7);
  EXPECT_THAT(settings.plugin_dirs, ElementsAre("/a"));
  EXPECT_THAT(refusal("\xef\xbb\xbftimeout: 7\r\ntimeot: 1\r\n"), HasSubstr(":2:"));
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("timeout: 9\r\n")) utf16 += {c, '\0'};
  EXPECT_EQ(load(utf16).timeout, 9);
}

TEST_F(SettingsFile, ReadsLinesThatEndInALoneCarriageReturn) {
  EXPECT_EQ(load("# comment\rtimeout: 7\rjobs: 1\r").timeout, 7);
}

TEST_F(SettingsFile, NamesCharactersThatCannotBeSeen) {
  EXPECT_THAT(refusal("jobs: 1\ntimeout:\xc2\xa0 7\nhash: md5\n"), HasSubstr("no-break space"));
  EXPECT_THAT(refusal("jobs: 1\nenv:\n\tA: b\n"), HasSubstr("with a tab"));
}

TEST_F(SettingsFile, ResolvesPathsFromTheFileAndFromHome) {
  const Settings settings =
      load("cache_dir: ~/c\nplugin_dirs: [./p/]\nengines: [llama.cpp=~/l.so]\nserver: unix:s");
  EXPECT_EQ(settings.cache_dir, "/home/u/c");
  EXPECT_THAT(settings.plugin_dirs, ElementsAre(path("etc/p")));
  EXPECT_EQ(settings.engines.at(0).path, "/home/u/l.so");
  EXPECT_EQ(settings.server, "unix:" + path("etc/s"));
}

TEST_F(SettingsFile, TakesAnEngineByItsVersion) {
  for (const Settings& settings :
       {load("engines: [orchid@1.10]"), load("engines: [{kind: Orchid, version: 1.10, id: old}]"),
        load("", {"--engine", "orchid@v1.10"}),
        load("", {}, {"ARCHREG_ENGINES=orchid@1.10,a=/b"})}) {
    EXPECT_EQ(settings.engines.at(0).release().text(), "orchid@1.10");
  }
  EXPECT_EQ(load("engines: [orchid=/a@1]").engines.at(0).path, "/a@1");
  EXPECT_THAT(refusal("engines: [orchid]"), HasSubstr("NAME@VERSION"));
  EXPECT_THAT(refusal("engines: [{kind: orchid, version: 1, path: /a}]"), HasSubstr("not both"));
}

TEST_F(SettingsFile, TakesEnginesInEveryNaturalForm) {
  for (const char* yaml :
       {"engines: llama.cpp=/l", "engines: [llama.cpp=/l]", "engines: {llama.cpp: /l}",
        "engines: [{llama.cpp: /l}]", "engines: [{kind: llama.cpp, path: /l}]"}) {
    const Settings settings = load(yaml);
    ASSERT_EQ(settings.engines.size(), 1) << yaml;
    EXPECT_EQ(settings.engines[0].kind + settings.engines[0].path, "llama.cpp/l");
  }
  EXPECT_EQ(load("engines: [{kind: llama.cpp, path: /l, id: old}]").engines.at(0).id, "old");
  EXPECT_EQ(load("env: {A: 1, B: 'x=y'}").env, (Variables{{"A", "1"}, {"B", "x=y"}}));
}

TEST_F(SettingsFile, NeverDropsASettingSilently) {
  EXPECT_THAT(refusal("timeout: 1\ntimeout: 2"), HasSubstr(":2: timeout is set twice"));
  EXPECT_THAT(refusal("timeout: 1\n---\nhash: md5"), HasSubstr(":3: a second YAML document"));
  EXPECT_EQ(load("---\ntimeout: 1\n---\n").timeout, 1);
}

TEST_F(SettingsFile, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(refusal(std::string(2 << 20, '#')), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(refusal("timeout: " + std::string(100000, '[')), HasSubstr("limit"));
}

TEST_F(SettingsFile, GivesSettingsOrAUsageErrorForAnyText) {
  const Strings pieces{"timeout", "engines", "env", ": ", "\n",  "  ",   "- ",  "[",
                       "]",       "{",       "}",   ",",  "&a ", "*a",   "? ",  "---",
                       "1",       "\"",      "\t",  "|",  "!!",  "\xff", "path"};
  std::mt19937 random(4);
  std::set<bool> outcomes;
  for (int round = 0; round < 500; ++round) {
    std::string yaml;
    for (auto count = random() % 10; count > 0; --count) yaml += pieces[random() % pieces.size()];
    ASSERT_NO_THROW(outcomes.insert(refusal(yaml) == "accepted")) << yaml;
  }
  EXPECT_EQ(outcomes.size(), 2);
}

TEST(CommandLineParser, KeepsOperandsAndValuesAsTheyAre) {
  EXPECT_THAT(parse_command_line({"run", "--", "sh", "-c", "[a,b]", "--json"}).operands,
              ElementsAre("sh", "-c", "[a,b]", "--json"));
  const CommandLine line = parse_command_line({"query", "--require", "a", "X", "--require=b"});
  EXPECT_THAT(line.operands, ElementsAre("X"));
  EXPECT_THAT(line.required_capabilities, ElementsAre("a", "b"));
}

TEST(CommandLineParser, TakesAnOperandThatIsAlsoTheNameOfACommand) {
  EXPECT_THAT(parse_command_line({"query", "list"}).operands, ElementsAre("list"));
  EXPECT_THAT(parse_command_line({"diff", "cache", "[a,b]"}).operands,
              ElementsAre("cache", "[a,b]"));
}

TEST(CommandLineParser, ShowsEachCommandsOwnOptionsBeforeItsOperands) {
  for (const Command& command : command_table()) {
    const Strings words = split(command.full_name(), " ");
    const std::string help = parse_command_line(Strings{"help"} + words).text;
    EXPECT_EQ(help, parse_command_line(words + Strings{"--help"}).text);
    EXPECT_THAT(help, HasSubstr(std::string(trim("archreg " + command.full_name() + " [OPTIONS] " +
                                                 command.operands)) +
                                "\n"));
    Strings shown = split(help.substr(help.find("-h,--help") + 9), " ,\n");
    std::erase_if(shown,
                  [](const std::string& word) { return !word.starts_with("--") || word == "--"; });
    EXPECT_THAT(shown, testing::UnorderedElementsAreArray(command.options)) << help;
  }
  EXPECT_THAT(parse_command_line({"help", "run"}).text, Not(HasSubstr("--engine")));
  EXPECT_THAT(parse_command_line({"help", "cache"}).text, HasSubstr("cache prune"));
  EXPECT_THROW(parse_command_line({"help", "chek"}), UsageError);
}

TEST(CommandLineParser, SuggestsTheCommandOrOptionThatWasMeant) {
  using testing::ThrowsMessage;
  EXPECT_THAT([] { parse_command_line({"qeury"}); },
              ThrowsMessage<UsageError>(HasSubstr("'query'")));
  EXPECT_THAT([] { parse_command_line({"list", "--plugindir", "x"}); },
              ThrowsMessage<UsageError>(HasSubstr("'--plugin-dir'")));
  EXPECT_THAT([] { parse_command_line({"query", "a", "b"}); },
              ThrowsMessage<UsageError>(HasSubstr("'b'")));
}

}  // namespace
}  // namespace archreg
