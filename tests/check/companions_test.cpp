#include "check/companions.hpp"

#include <gtest/gtest.h>

namespace archreg {
namespace {

TEST(Companions, AreReplacedOnlyWhereTheirOptionsNameThem) {
  const Companion adapter{
      {"weights", {"--lora-modules", "--lora-modules.path", "--by-kind.*"}}, "o/a", true};
  for (const auto& [given, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"--lora-modules x=o/b y=o/a --name o/a", "--lora-modules x=o/b y=/c --name o/a"},
           {"--lora_modules=y=o/a", "--lora_modules=y=/c"},
           {R"(--lora-modules {"name":"o/a","path":"o\/a"})",
            R"(--lora-modules {"name":"o/a","path":"/c"})"},
           {"--by-kind.audio o/a", "--by-kind.audio /c"},
           {R"(--by-kind={"audio":"o/a"})", R"(--by-kind={"audio":"/c"})"},
           {R"(--lora-modules {"path":"o/a")", R"(--lora-modules {"path":"o/a")"}}) {
    EXPECT_EQ(join(with_companion(split(given, " "), adapter, "/c"), " "), wanted);
  }
}

TEST(Companions, TakeTheOptionForAPath) {
  Companion draft{{.options = {"-hfd"}, .local_options = {"-md"}}, "o/d:Q8_0", true};
  EXPECT_EQ(with_companion({"-hfd", "o/d:Q8_0"}, draft, "/c"), (Strings{"-md", "/c"}));
  draft.is_in_arguments = false;
  EXPECT_EQ(with_companion({"-c", "8"}, draft, "/c"), (Strings{"-md", "/c", "-c", "8"}));
}

}  // namespace
}  // namespace archreg
