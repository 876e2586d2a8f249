#include "model/skeleton_archive.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

class SkeletonParts : public Sandbox {
 protected:
  SkeletonParts() {
    for (const std::string& name : parts + unknown_configs + strays) write("m/" + name, content);
  }

  Strings held_by(const Skeleton& skeleton) const {
    Strings paths;
    for (const SkeletonFile& file : skeleton.files) {
      if (file.head == content) paths.push_back(file.path);
      EXPECT_EQ(file.size, content.size()) << file.path;
    }
    return paths;
  }

  const std::string content = R"([{"path": "1_Pooling"}])";
  const Strings parts = split(
      "config.json config.4.0.0.json params.json generation_config.json tokenizer.json "
      "tokenizer_config.json tokenizer.model.v3 tekken.json qwen.tiktoken vocab.txt merges.txt "
      "chat_template.jinja additional_chat_templates/tools.jinja video_preprocessor_config.json "
      "hf_quant_config.json model.safetensors.index.json modules.json 1_Pooling/config.json "
      "original/params.json original/tokenizer.model",
      " ");
  const Strings unknown_configs{"ds_config.json", "calibration.json", "wandb/run/config.json"};
  const Strings strays{"train.sh",         "secrets.env",     "token",
                       "tokens.txt",       "train_data.json", "credentials.json",
                       "requirements.txt", "id_rsa",          "wandb/run/config.yaml"};
};

TEST_F(SkeletonParts, AnEngineOnThisHostGetsEveryText) {
  EXPECT_THAT(held_by(skeleton_at(path("m"), ModelCode::left_out)),
              testing::UnorderedElementsAreArray(parts + unknown_configs + strays));
}

TEST_F(SkeletonParts, AnArchiveHoldsNoTokenThatWasSavedInAConfig) {
  const auto config = [](char letter) {
    return R"({"hf_overrides": 1, "token": "hf_)" + std::string(34, letter) + "\"}";
  };
  write("n/tokenizer_config.json", config('a'));
  const std::string archive = archive_of(skeleton_at(path("n"), ModelCode::left_out));
  EXPECT_EQ(skeleton_from_archive(archive, "saved").files.at(0).head, config('*'));
}

TEST_F(SkeletonParts, AnArchiveHoldsOnlyWhatIsKnownToBeTheModel) {
  for (const ModelCode code : {ModelCode::left_out, ModelCode::trusted}) {
    EXPECT_THAT(held_by(skeleton_from_archive(archive_of(skeleton_at(path("m"), code)), "saved")),
                testing::UnorderedElementsAreArray(parts));
  }
}

}  // namespace
}  // namespace archreg
