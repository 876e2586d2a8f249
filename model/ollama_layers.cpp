#include "model/ollama_layers.hpp"

#include <nlohmann/json.hpp>

#include "model/gguf_header.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/printable.hpp"
#include "support/terminal.hpp"

namespace archreg {
namespace {

constexpr std::size_t largest_ollama_document = 16 << 20;
constexpr const char* manifest_list_type = "application/vnd.ollama.manifest.list.v2+json";

// These may be their own projector. The lists follow llama/compat/README.md in Ollama 0.40.
bool is_ollamas_with_vision(const std::string& architecture) {
  return has({"deepseekocr", "gemma3", "gemma4", "glmocr", "llama4", "mistral3", "nemotron_h_omni",
              "qwen25vl", "qwen35", "qwen35moe", "qwen3vl", "qwen3vlmoe"},
             architecture);
}

Json read_ollama_document(const std::string& path) {
  const auto text = read_file(path, largest_ollama_document);
  if (!text && errno == ENOENT) throw_incomplete(path, "is missing, or a link to a missing file");
  if (!text) throw UsageError("cannot read " + path + ": " + error_text(errno));
  Json document = parse_json(*text).value_or(Json());
  if (!document.is_object()) throw_incomplete(path, "is not the JSON that Ollama wrote");
  return document;
}

class OllamaManifest {
 public:
  OllamaManifest(std::string store, std::string path)
      : store_(std::move(store)), path_(std::move(path)), document_(read_ollama_document(path_)) {
    if (member(document_, "mediaType") == manifest_list_type) document_ = chosen_child();
    if (!document_.contains("layers")) throw_incomplete(path_, "is not a manifest of Ollama's");
  }

  Strings blobs_of(const std::string& kind) const {
    Strings paths;
    for (const Json& layer : member(document_, "layers")) {
      if (member(layer, "mediaType") == "application/vnd.ollama.image." + kind)
        paths.push_back(blob_of(layer));
    }
    return paths;
  }

  Json config() const {
    const Json& layer = member(document_, "config");
    return member_text(layer, "digest").empty() ? Json() : read_ollama_document(blob_of(layer));
  }

 private:
  std::string blob_of(const Json& layer) const {
    const std::string digest = member_text(layer, "digest");
    if (!is_ollama_digest(digest)) throw_incomplete(path_, "gives a layer no valid digest");
    return store_ + "/blobs/" + replace_all(digest, ":", "-");
  }

  // A child is written out, or is a blob. A pull fetches only one of those.
  Json chosen_child() const {
    for (const char* runner : {"llamacpp", "ggml", "mlx"}) {
      for (const Json& child : member(document_, "manifests")) {
        if (lower_case(std::string(trim(member_text(child, "runner")))) != runner) continue;
        if (!member(child, "layers").empty()) return child;
        if (exists(blob_of(child))) return read_ollama_document(blob_of(child));
        break;
      }
    }
    throw_incomplete(path_, "lists no form of the model that is in the store");
  }

  std::string store_;
  std::string path_;
  Json document_;
};

// A projector, an adapter or a draft. Whether it suits the model is for the engine to say.
GgufHeader read_other_layer(const std::string& path, const std::string& role) {
  GgufHeader header;
  try {
    const ModelFile file(path);
    read_gguf_header(file, header);
    if (file.size() < header.end) file.throw_truncated(header.end);
  } catch (ModelProblem& problem) {
    problem.diagnosis.cause = Cause::incomplete_model;  // Ollama read it when it stored it.
    problem.diagnosis.summary = "The model's " + role + " " + problem.diagnosis.summary;
    throw;
  }
  return header;
}

bool has_vision_tensors(const std::string& path) {
  bool has_any = false;
  GgufHeader header;
  read_gguf_header(ModelFile(path), header,
                   [&](const GgufTensor& tensor) { has_any |= tensor.name.starts_with("v."); });
  return has_any;
}

void read_ollama_parameters(const Json& parameters, StoredLaunch& launch) {
  const auto take = [&](const char* key, std::optional<std::int64_t>& value) {
    const Json& given = member(parameters, key);
    if (given.is_number())
      value = static_cast<std::int64_t>(std::clamp(given.get<double>(), -1.0, 1e9));
  };
  take("num_ctx", launch.context);
  take("num_batch", launch.batch);
  take("num_gpu", launch.gpu_layers);
  take("draft_num_predict", launch.draft_tokens);
}

StoredLaunch launch_in(const OllamaManifest& manifest, const Model& model) {
  StoredLaunch launch{.adapters = manifest.blobs_of("adapter"),
                      .draft = manifest.blobs_of("draft")};
  if (const Strings projectors = manifest.blobs_of("projector"); !projectors.empty()) {
    read_other_layer(launch.projector = projectors[0], "projector");
  } else if (is_ollamas_with_vision(model.architectures.at(0)) && has_vision_tensors(model.path)) {
    launch.projector = model.path;
  }
  for (const std::string& path : launch.adapters) read_other_layer(path, "adapter");
  for (const std::string& path : launch.draft) {
    GgufHeader header = read_other_layer(path, "draft");
    if (path == launch.draft[0]) launch.draft_architecture = header.texts["general.architecture"];
  }
  for (const std::string& path : manifest.blobs_of("params"))
    read_ollama_parameters(read_ollama_document(path), launch);
  const Json config = manifest.config();
  launch.renders_chats = !manifest.blobs_of("template").empty() ||
                         !manifest.blobs_of("prompt").empty() ||
                         !(member_text(config, "renderer") + member_text(config, "parser")).empty();
  return launch;
}

}  // namespace

void read_ollama_layers(const std::string& store, const std::string& manifest, Model& model) {
  const OllamaManifest layers(store, manifest);
  model.shards = layers.blobs_of("model");
  if (model.shards.empty() && !layers.blobs_of("tensor").empty()) {
    model.path = manifest;
    throw_problem(Cause::not_judged, manifest,
                  "is a safetensors model for Ollama's MLX runner, which archreg cannot rehearse",
                  "Check a GGUF of this model, or start it. To go on without knowing, give --allow "
                  "not-judged.",
                  {});
  }
  if (model.shards.empty()) {
    const std::string host = member_text(layers.config(), "remote_host");
    if (host.empty()) throw_incomplete(manifest, "lists no weights");
    throw UsageError(manifest + " is a cloud model that runs on " + printable(host) +
                     ", so there is no file to check");
  }
  model.path = model.shards[0];
  read_gguf(ModelFile(model.path), model);
  model.launch = launch_in(layers, model);
  if (is_translated_by_ollama(model.architectures.at(0))) {
    model.notes.push_back("Ollama has published " + model.architectures.at(0) +
                          " in a form that only its own build of llama.cpp loads.");
  }
}

// It also amends Llama 3's tokenizer, but llama.cpp loads that either way.
bool is_translated_by_ollama(const std::string& architecture) {
  return is_ollamas_with_vision(architecture) ||
         has({"bert", "gemma3n", "glm4moelite", "gptoss", "laguna", "lfm2", "nemotron_h_moe",
              "olmo3", "qwen3next"},
             architecture);
}

bool is_ollama_digest(const std::string& text) {
  constexpr std::size_t start = std::string_view("sha256:").size();
  return starts_with_any(text, {"sha256:", "sha256-"}) && text.size() == start + 64 &&
         text.find_first_not_of("0123456789abcdefABCDEF", start) == std::string::npos;
}

}  // namespace archreg
