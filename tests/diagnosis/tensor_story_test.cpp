#include "diagnosis/tensor_story.hpp"

#include <gmock/gmock.h>

namespace archreg {
namespace {

TEST(TensorStory, TellsHowTheCheckpointCameToDiffer) {
  using enum TensorFault::Kind;
  const auto renamed = [](const std::string& prefix) {
    std::vector<TensorFault> faults;
    for (const std::string name : {"embed_tokens.weight", "mlp.weight", "lm_head.weight"}) {
      faults.push_back({unloaded, name});
      faults.push_back({unexpected, prefix + name, "[8, 8]"});
    }
    return faults;
  };
  const std::vector<std::pair<std::vector<TensorFault>, Strings>> rows{
      {renamed("_orig_mod."), {"torch.compile", "_orig_mod."}},
      {renamed("policy."), {"prefix policy."}},
      {{{unexpected, "mlp.lora_A.weight", "[2, 8]"}}, {"LoRA", "mlp.lora_A.weight"}},
      {{{misshapen, "embed_tokens.weight", "[300, 8]", "[260, 8]"}},
       {"vocabulary of 300", "[260, 8]"}},
      {{{misshapen, "embed_tokens.weight", "[260, 4]", "[260, 8]"}},
       {"[260, 4], where the model needs [260, 8]."}},
      {{{misshapen, "embed_tokens.weight", "[3, 3]", "[260, 8]"},
        {misshapen, "mlp.weight", "[3, 3]", "[16, 8]"},
        {misshapen, "lm_head.weight", "[3, 3]", "[260, 8]"}},
       {"2 more", "another size"}},
      {{{unexpected, "v_head.weight", "[1, 8]"}}, {"v_head.weight", "no place"}},
      {{{unexpected, "['model']['lm_head.weight']"}}, {"key ['model'],", "trainer's"}},
      {{{unloaded, "lm_head.weight"}}, {"no lm_head.weight"}},
  };
  for (const auto& [faults, words] : rows) {
    const Diagnosis story = tell_tensor_story(faults);
    EXPECT_EQ(story.cause, Cause::weights_mismatch);
    for (const std::string& word : words) EXPECT_THAT(story.summary, testing::HasSubstr(word));
  }
}

}  // namespace
}  // namespace archreg
