#include "model/file_choice.hpp"

#include <gtest/gtest.h>

#include "model/hub/listing.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

Strings ggufs_taken(const std::string& paths, const std::string& quant, std::string heads = "") {
  return chosen_files(split(paths, " "), quant,
                      {FileChoice::Part::gguf, {"Q4_K_M", "Q8_0"}, true, std::move(heads)},
                      "org/m");
}

TEST(FileChoice, TakesTheGgufsThatTheEngineWould) {
  struct Row {
    std::string paths, quant, taken;
  };
  for (const Row& row : std::vector<Row>{
           {"m-Q2_K.gguf m-Q4_K_M.gguf m-Q8_0.gguf model.safetensors", "", "m-Q4_K_M.gguf"},
           {"m-Q2_K.gguf m-q8_0.gguf", "", "m-q8_0.gguf"},
           {"imatrix.gguf m-Q2_K.gguf m-Q3_K.gguf", "", "m-Q2_K.gguf"},
           {"m-BF16.gguf m-F16.gguf", "f16", "m-BF16.gguf"},
           {"m-BF16.gguf m-F16.gguf", "m-F16.gguf", "m-F16.gguf"},
           {"mtp-m-Q8_0.gguf z-Q8_0.gguf", "Q8_0", "z-Q8_0.gguf"},
           {"a/m-Q8_0-00001-of-00002.gguf a/m-Q8_0-00002-of-00002.gguf m.gguf", "",
            "a/m-Q8_0-00001-of-00002.gguf a/m-Q8_0-00002-of-00002.gguf"},
           {"m-Q4_K_M.gguf mmproj-F16.gguf mmproj-Q8_0.gguf", "", "m-Q4_K_M.gguf mmproj-Q8_0.gguf"},
           {"a/m-Q8_0.gguf a/mmproj-F32.gguf b/mmproj-Q8_0.gguf mmproj-Q8_0.gguf", "",
            "a/m-Q8_0.gguf a/mmproj-F32.gguf"}}) {
    EXPECT_EQ(join(ggufs_taken(row.paths, row.quant), " "), row.taken);
  }
}

TEST(FileChoice, DoesNotGuessWhereVersionsDiffer) {
  EXPECT_THROW(ggufs_taken("m.gguf preset.ini", ""), UsageError);
  EXPECT_THROW(ggufs_taken("m.gguf mtp-m.gguf", "", "draft-mtp"), UsageError);
  EXPECT_EQ(ggufs_taken("m.gguf mtp-m.gguf", "", "ngram-simple"), Strings{"m.gguf"});
  EXPECT_THROW(ggufs_taken("m-Q8_0.gguf", "Q2_K"), UsageError);
}

TEST(FileChoice, TellsAWholeDownloadByItsNames) {
  const auto is_whole = [](const std::string& paths, FileChoice::Part part) {
    return is_whole_download(split(paths, " "), part);
  };
  using enum FileChoice::Part;
  EXPECT_TRUE(is_whole("config.json tokenizer.json model.safetensors", model));
  EXPECT_FALSE(is_whole("config.json tokenizer.json training_args.bin", model));
  EXPECT_FALSE(is_whole("config.json tokenizer.json model-00002-of-00002.safetensors", model));
  EXPECT_FALSE(is_whole("config.json model.safetensors", model));
  EXPECT_TRUE(is_whole("adapter_config.json adapter_model.bin", weights));
  EXPECT_FALSE(is_whole("config.json", tokenizer));
}

TEST(HubRetries, FollowTheHubsOwnClient) {
  std::vector<std::int64_t> pauses;
  for (int tries = 1; const auto pause = pause_after(tries, 0, 660); ++tries)
    pauses.push_back(*pause);
  EXPECT_EQ(pauses, (std::vector<std::int64_t>{1, 2, 4, 8, 8}));
  EXPECT_EQ(pause_after(2, 301, 660 - 301), 301);
  EXPECT_EQ(pause_after(1, 3600, 660), std::nullopt);
  EXPECT_EQ(pause_after(1, 0, 0), std::nullopt);
}

}  // namespace
}  // namespace archreg
