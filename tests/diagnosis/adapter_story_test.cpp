#include <gmock/gmock.h>

#include "diagnosis/tensor_story.hpp"

namespace archreg {
namespace {

TEST(AdapterStory, TellsHowTheAdapterCameToDifferAndNamesItsBase) {
  using enum TensorFault::Kind;
  const std::string a = "base_model.model.layers.0.q_proj.lora_A.weight";
  const std::string b = "base_model.model.layers.0.q_proj.lora_B.weight";
  const std::string bases_answers = "get the base model's answers";
  const std::vector<std::pair<std::vector<TensorFault>, Strings>> rows{
      {{{misshapen, a, "[32, 576]", "[8, 576]"}, {misshapen, b, "[576, 32]", "[576, 8]"}},
       {"[32, 576]", "[8, 576]", "states a rank of 8", "set its r to 32"}},
      {{{misshapen, a, "[8, 960]", "[8, 576]"}}, {"[8, 960]", "[8, 576]", "another model"}},
      {{{misshapen, a, "[32, 576]", "[8, 576]"}, {misshapen, b, "[960, 32]", "[576, 8]"}},
       {"[960, 32]", "another model"}},
      {{{misshapen, "blk.0.attn_q.weight", "[64, 32]", "[64, 64]"}}, {"another model"}},
      {{{misshapen, "lm_head.lora_B.weight", "[300, 8]", "[260, 8]"}}, {"tokens are added"}},
      {{{ignored, "base_model.model._orig_mod.q.lora_A.weight"}},
       {"_orig_mod.", "torch.compile", bases_answers}},
      {{{ignored, "module.q.lora_A.weight"}}, {"DistributedDataParallel", bases_answers}},
      {{{ignored, "my_module.q.lora_A.weight"}}, {"match no layer", bases_answers}},
      {{{ignored, a}, {ignored, b}}, {a + " and " + b, bases_answers}},
      {{{ignored, "lm_head.lora_A.weight"}}, {"embeddings or the head", bases_answers}},
      {{{refused, "q.lora_A.default.weight"}}, {"Strip default."}},
      {{{refused, "model.embed_tokens.weight"}}, {"whole weight", "tokens were added"}},
      {{{refused, a, "[0]"}}, {"refuses " + a + " [0]"}},
      {{{unexpected, a}}, {"no layer that can take"}},
      {{{unloaded, b}}, {"lacks " + b}},
  };
  for (auto [faults, words] : rows) {
    for (TensorFault& fault : faults) {
      fault.part = "the adapter sql";
      fault.base = "org/base";
    }
    const Diagnosis story = tell_tensor_story(faults);
    const std::string text = story.summary + " " + story.remedy;
    EXPECT_EQ(story.cause, Cause::weights_mismatch);
    EXPECT_THAT(story.summary, testing::HasSubstr("made for org/base"));
    EXPECT_THAT(text, testing::Not(testing::HasSubstr("not merged")));
    for (const std::string& word : words) EXPECT_THAT(text, testing::HasSubstr(word));
  }
}

}  // namespace
}  // namespace archreg
