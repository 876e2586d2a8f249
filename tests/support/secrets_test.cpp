#include "support/secrets.hpp"

#include <gtest/gtest.h>

#include <random>

namespace archreg {
namespace {

// Each word by itself, as a snapshot stores them.
std::string with_words_masked(const std::string& line) {
  Secrets secrets{Environment()};
  Strings words = split(line, " ");
  secrets.learn_arguments(words);
  for (std::string& word : words) word = secrets.masked(word);
  return join(words, " ");
}

TEST(Masking, FindsEveryKeyOfAnOptionInArgumentsAndInText) {
  const Secrets none{Environment()};
  for (const std::string key :
       {"Zq81Kd0w7", "-Zq81Kd0w7", "--Zq81Kd0w7", "-3f9a0b7c1", "/q8/Kd0w7x="}) {
    const auto filled = [&](const std::string& form) {
      return replace_all(replace_all(form, "X", key), "Y", "Yt55bMm31c");
    };
    const auto expected = [](const std::string& form) {
      return replace_all(replace_all(form, "X", "[masked]"), "Y", "[masked]");
    };
    for (const char* form : {"--api-key X --port 123456", "--api-key Y X -tp 2", "--api_key X Y",
                             "--api-key=X", "-hft X -ngl 100000", "--hf-token X some-model"}) {
      EXPECT_EQ(with_words_masked(filled(form)), expected(form)) << key;
      EXPECT_EQ(none.masked(filled(form)), expected(form)) << key;
    }
    for (const char* form :
         {"['--api-key', 'Y', 'X', '--port']", "--api-key 'Y' \"X\"\nnext-line"}) {
      EXPECT_EQ(none.masked(filled(form)), expected(form)) << key;
    }
  }
}

TEST(Masking, LeavesNamesAndPathsThatLookLikeKeys) {
  for (const std::string line :
       {"--lora /x/sk-legal-adapter-2026-12-28.gguf", "--lora sk-legal-adapter-2026-12-28.gguf",
        "--lora-modules law=sk-Qwen2-7B-w4a16-lora-checkpoint1500",
        "org/sk-keyword-tagger-large-v2", "hf_Llama3InstructFinetunedOnContracts.gguf",
        "--lora-modules top-secret=/x/adapter", "--api-key-file ./keys.txt",
        "--api-key --max-model-len 131072", "--api-key K3y -cc.cudagraph_mode=NONE"}) {
    EXPECT_EQ(with_words_masked(line), line);
    EXPECT_EQ(Secrets(Environment()).masked(line), line);
  }
}

TEST(Masking, TellsRandomKeysFromNamesEvenInAPath) {
  const Secrets none{Environment()};
  const std::string base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string key(48, ' ');
    for (char& letter : key) letter = base64[random() % base64.size()];
    ASSERT_EQ(none.masked("/v1/sk-proj-" + key), "/v1/sk-[masked]");
  }
  EXPECT_EQ(none.masked("sk-lf-1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed"), "sk-[masked]");
  EXPECT_EQ(none.masked("sk-my-own-master-key-2026"), "sk-[masked]");
}

}  // namespace
}  // namespace archreg
