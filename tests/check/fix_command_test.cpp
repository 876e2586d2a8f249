#include "check/search/fix_command.hpp"

#include <gtest/gtest.h>

#include "support/shell_line.hpp"

namespace archreg {
namespace {

TEST(FixCommand, QuotesWhatAShellWouldActOn) {
  for (const auto& [word, quoted] : std::initializer_list<std::pair<const char*, const char*>>{
           {"./model", "./model"},
           {"--a=1,2", "--a=1,2"},
           {"a=1", "'a=1'"},
           {"", "''"},
           {"~/m", "'~/m'"},
           {"my model", "'my model'"},
           {"$(reboot)`x`!", "'$(reboot)`x`!'"},
           {"it's", R"('it'\''s')"},
           {"a\nb", "'a\nb'"},
           {"mod\u00e8le", "'mod\u00e8le'"},
           {"a\xff", R"('a'$'\xff''')"}}) {
    EXPECT_EQ(exact_shell_word(word), quoted);
  }
  EXPECT_EQ(pasteable_line("x 'a\n\x1b\u00e8'"), "x 'a'$'\\x0a'''$'\\x1b''\u00e8'");
}

TEST(FixCommand, SetsAndUnsetsVariables) {
  const LaunchLead lead{{"A=1 2", "B=old"}, {"made", "serve", "m"}};
  EXPECT_EQ(show_launch(lead, {{"--x"}, {{"B", "new"}}}, {}).command,
            "A='1 2' B=new made serve m --x");
  const ShownLaunch shown = show_launch(lead, {{}, {{"B", std::nullopt}}}, {});
  EXPECT_EQ(shown.command, "env -u B A='1 2' made serve m");
  EXPECT_EQ(shown.environment, (VariableChanges{{"A", "1 2"}, {"B", std::nullopt}}));
  EXPECT_EQ(show_launch({{"a$(b)=1"}, {"made"}}, {}, {}).command, "env 'a$(b)'=1 made");
}

TEST(FixCommand, HasTheShellInsistOnEachSecret) {
  const LaunchLead lead{{"HF_TOKEN=hunter2hunter2"}, {"made"}};
  const Strings arguments{"--api-key",    "abc",    "swordfish", "--hf-token=exported-one",
                          "--max-tokens", "123456", "--url",     "https://me:letmein99@host/x"};
  const ShownLaunch shown =
      show_launch(lead, {arguments}, Environment({"MY_TOKEN=exported-one", "USER=swordfish"}));
  EXPECT_EQ(shown.command,
            R"(HF_TOKEN="${HF_TOKEN:?}" made --api-key "${API_KEY:?}" "${API_KEY_2:?}" )"
            R"(--hf-token="${MY_TOKEN:?}" --max-tokens 123456 --url "${URL:?}")");
  EXPECT_EQ(shown.secret_variables, (Strings{"HF_TOKEN", "API_KEY", "API_KEY_2", "URL"}));
  const std::string rest = join(shown.arguments, " ") + shown.environment.at("HF_TOKEN").value();
  EXPECT_FALSE(contains_any(rest, {"abc", "swordfish", "exported", "letmein", "hunter"})) << rest;
}

TEST(FixCommand, NamesAModelAsItsEngineTakesIt) {
  const auto command = [](const std::string& name, const Model& model) {
    const bool is_gguf = model.format == "gguf";
    Manifest engine;
    engine.launch = {
        .revision_options = {"--revision"}, .hub_options = {"-hf"}, .hub_file_options = {"-hff"}};
    const FixGuide guide{.command = {"made", is_gguf ? "--model" : "serve"}};
    return join(lead_for(name, model, engine, guide, {}).words, " ");
  };
  const Model folder{.path = "/store/snapshot", .format = "huggingface"};
  const Model gguf{.path = "/store/blob", .format = "gguf"};
  EXPECT_EQ(command("hf://org/name", folder), "made serve org/name");
  EXPECT_EQ(command("https://huggingface.co/org/name/tree/v2", folder),
            "made serve org/name --revision v2");
  EXPECT_EQ(command("org/name", folder), "made serve org/name");
  EXPECT_EQ(command("hf://org/name:Q8_0", gguf), "made -hf org/name:Q8_0");
  EXPECT_EQ(command("hf://org/name/a.gguf", gguf), "made -hf org/name -hff a.gguf");
  EXPECT_EQ(command("ollama://name", gguf), "made --model /store/blob");
  EXPECT_EQ(command("-", {.format = "huggingface", .lone_config = "{}"}), "made serve MODEL");
}

}  // namespace
}  // namespace archreg
