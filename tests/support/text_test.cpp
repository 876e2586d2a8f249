#include <random>

#include "support/address.hpp"
#include "support/json.hpp"
#include "support/printable.hpp"
#include "support/strings.hpp"
#include "support/url.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

// Rich in the bytes that start and continue UTF-8 sequences.
std::string random_bytes(std::mt19937& random) {
  constexpr std::string_view likely = "\x1b\x7f\x80\x9b\xa0\xc2\xe2\xed\xf0\xf4\xfe\xff\"\\%a";
  std::string bytes(random() % 12, '\0');
  for (char& byte : bytes) {
    byte = random() % 2 == 0 ? likely[random() % likely.size()] : static_cast<char>(random());
  }
  return bytes;
}

TEST(Printable, GivesValidUtf8WithNoControlCharacterForAnyBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::string shown = printable(random_bytes(random));
    ASSERT_NO_THROW(Json(shown).dump()) << shown;
    ASSERT_TRUE(std::ranges::none_of(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }));
    ASSERT_THAT(shown, Not(HasSubstr("\xc2\x9b")));
  }
}

TEST(Printable, LeavesOrdinaryTextAlone) {
  EXPECT_EQ(printable("naïve \"模型\" it's"), "naïve \"模型\" it's");
  EXPECT_EQ(printable("a\x1b[0m\n"), "a\\x1b[0m\\n");
}

TEST(JsonText, IsPrintableAsciiForAnyBytes) {
  std::mt19937 random(2);
  for (int round = 0; round < 5000; ++round) {
    const std::string written = json_text(random_bytes(random));
    ASSERT_TRUE(parse_json(written));
    ASSERT_TRUE(std::ranges::all_of(written, [](char c) { return c >= ' ' && c < 0x7f; }));
  }
}

TEST(ParseJson, RefusesDeepNesting) {
  EXPECT_TRUE(parse_json(std::string(60, '[') + std::string(60, ']')));
  EXPECT_FALSE(parse_json(std::string(1000000, '[') + std::string(1000000, ']')));
}

TEST(Url, DecodesWhatItEncodes) {
  std::mt19937 random(3);
  for (int round = 0; round < 5000; ++round) {
    const std::string bytes = random_bytes(random);
    ASSERT_EQ(url_decode(url_encode(bytes)), bytes);
  }
  for (const char* bad : {"%", "%4", "a%zz", "%-1"}) EXPECT_FALSE(url_decode(bad)) << bad;
}

TEST(NearNames, FindsSlipsAndNothingFarOff) {
  const Strings names{"LlamaForCausalLM", "GemmaForCausalLM", "gpt-oss", "gpt2", "bert"};
  EXPECT_EQ(near_names("LlamaForCasualLM", names, 3).at(0), "LlamaForCausalLM");
  EXPECT_EQ(near_names("gptoss", names, 3).at(0), "gpt-oss");
  EXPECT_THAT(near_names("llama", names, 3), ElementsAre("LlamaForCausalLM"));
  EXPECT_THAT(near_names("whisper", names, 3), IsEmpty());
}

TEST(Address, TakesSocketsNamesAndBracketedIpv6) {
  EXPECT_EQ(parse_server("unix:/a b")->socket, "/a b");
  EXPECT_EQ(parse_server("http://[::1]:80/")->host, "::1");
  EXPECT_EQ(parse_server("http://localhost:8421")->port, "8421");
  for (const char* bad : {"unix:", "http://", "http://a", "http://a:70000", "https://a:1", "a:1"}) {
    EXPECT_FALSE(parse_server(bad)) << bad;
  }
}

}  // namespace
}  // namespace archreg
