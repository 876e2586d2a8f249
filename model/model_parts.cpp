#include "model/model_parts.hpp"

#include <fnmatch.h>

#include <set>

#include "support/files.hpp"

namespace archreg {
namespace {

bool is_named(const std::string& path, std::initializer_list<const char*> patterns) {
  const std::string name = lower_case(file_name(path));
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

// The names under which engines look for them. The files that a config can name for other versions
// of an engine have a version in their own names.
bool is_tokenizer_file(const std::string& path) {
  return is_named(path, {"*tokenizer.json",
                         "tokenizer.[0-9]*.json",
                         "*tokenizer_config.json",
                         "*.tok.json",
                         "*tekken*.json",
                         "special_tokens_map.json",
                         "added_tokens.json",
                         "*vocab*.json",
                         "*vocab*.txt",
                         "merges.txt",
                         "dict.txt",
                         "bpe.codes",
                         "normalizer.json",
                         "emoji.json",
                         "byte_maps.json",
                         "word_shape.json",
                         "word_pronunciation.json",
                         "*.model",
                         "*.model.v*",
                         "*.spm",
                         "*.tiktoken",
                         "*.tokenizer",
                         "*.jinja",
                         "chat_template.json"});
}

bool is_config_file(const std::string& path) {
  return is_named(path, {"config.[0-9]*.json",
                         "*.index.json",
                         "model_index.json",
                         "adapter_config.json",
                         "*generation_config.json",
                         "*processor_config.json",
                         "scheduler_config.json",
                         "*quant*config.json",
                         "quant_model_description.json",
                         "torchao_config.json",
                         "sparse_attention_config.json",
                         "modules.json",
                         "sentence_*_config.json",
                         "config_sentence_transformers.json",
                         "speaker_embeddings_path.json",
                         "image_detail.json",
                         "decision.json",
                         "decision_config.json",
                         "judge_config.json",
                         "joint_head_config.json"});
}

// Trainers and their loggers use these names too.
bool has_common_name(const std::string& path) {
  return is_named(path, {"config.json", "params.json"});
}

bool is_weights_header(const SkeletonFile& file) {
  return file.head.starts_with("GGUF") ||
         is_named(file.path, {"*.safetensors", "*.gguf", "*.bin", "*.pt", "*.pth"});
}

std::string folder_in_model(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// Some versions of transformers saved the hub token that they were given. The file keeps its
// length.
void blank_hub_tokens(std::string& config) {
  for (std::size_t start = 0; (start = config.find("\"hf_", start)) != std::string::npos;) {
    start += 4;
    const auto end = std::find_if_not(config.begin() + static_cast<long>(start), config.end(),
                                      [](unsigned char byte) { return std::isalnum(byte); });
    const std::size_t length = end - config.begin() - start;
    if (length >= 30) config.replace(start, length, length, '*');
  }
}

}  // namespace

void keep_only_the_model(Skeleton& skeleton) {
  const auto is_surely_part = [](const SkeletonFile& file) {
    return is_weights_header(file) || is_tokenizer_file(file.path) || is_config_file(file.path);
  };
  std::set<std::string> model_folders{""};
  std::string modules;  // An embedding model lists its subfolders, which may hold only a config.
  bool has_decision_head = false;  // To other models, calibration.json is a quantiser's data set.
  for (const SkeletonFile& file : skeleton.files) {
    if (is_surely_part(file)) model_folders.insert(folder_in_model(file.path));
    if (file.path == "modules.json") modules = file.head;
    has_decision_head |= is_named(file.path, {"decision_config.json", "judge_config.json"});
  }
  for (SkeletonFile& file : skeleton.files) {
    const bool is_in_model = model_folders.contains(folder_in_model(file.path)) ||
                             contains(modules, '"' + parent_folder(file.path) + '"');
    const bool has_only_marks = file.head.size() < file.size || file.size == 0;
    if (file.kind == SkeletonFile::Kind::code) {
      file = {.kind = file.kind, .path = file.path};
    } else if (!has_only_marks && !is_surely_part(file) &&
               !(is_in_model && has_common_name(file.path)) &&
               !(has_decision_head && file.path == "calibration.json")) {
      file = {.kind = SkeletonFile::Kind::broken_link, .path = file.path, .size = file.size};
    } else if (file.path.ends_with("config.json")) {
      blank_hub_tokens(file.head);
    }
  }
}

}  // namespace archreg
