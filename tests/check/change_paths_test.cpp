#include <gtest/gtest.h>

#include "check/named_paths.hpp"

namespace archreg {
namespace {

TEST(ChangePaths, LeavesAnAdaptersNameThatIsAlsoItsFolders) {
  const auto mark = [](const std::string& text, const std::string& option) {
    return "<" + option + " " + text + ">";
  };
  EXPECT_EQ(change_paths({"--lora-modules", "sql=sql"}, mark),
            (Strings{"--lora-modules", "sql=<--lora-modules sql>"}));
}

}  // namespace
}  // namespace archreg
