#include "tests/fuzz/targets.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <array>
#include <nlohmann/json.hpp>

#include "check/judgement.hpp"
#include "check/names.hpp"
#include "diagnosis/elf/elf_file.hpp"
#include "diagnosis/elf/elf_symbols.hpp"
#include "diagnosis/log/launch_diagnosis.hpp"
#include "diagnosis/protocol/exchange.hpp"
#include "hashing/hasher.hpp"
#include "model/hub/listing.hpp"
#include "model/hub/reference.hpp"
#include "model/hub_cache.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "model/skeleton_archive.hpp"
#include "model/torch_file.hpp"
#include "registry/cache/entry.hpp"
#include "registry/catalog/answer_json.hpp"
#include "support/files.hpp"
#include "tests/fuzz/torch_samples.hpp"

namespace archreg {
namespace {

struct MemoryFile {
  explicit MemoryFile(std::string_view bytes) { write_all(descriptor.get(), bytes); }
  Descriptor descriptor{memfd_create("fuzz", MFD_CLOEXEC)};
  std::string path = fmt::format("/proc/self/fd/{}", descriptor.get());
};

using samples::bytes_of;

void insist(bool holds) {
  if (!holds) std::abort();
}

std::string sized(const std::string& text) { return bytes_of(text.size(), 8) + text; }

// Whatever was read must also make a verdict that prints.
bool is_sound(const Model& model) {
  json_text(name_answer_json(model, judge_model(model, {}, Catalog({}))));
  return !model.problem;
}

bool fuzz_gguf(std::string_view bytes) {
  const MemoryFile file(bytes);
  return is_sound(model_from([&](Model& model) { read_gguf(ModelFile(file.path), model); }));
}

Strings gguf_seeds() {
  const std::string header =
      "GGUF" + bytes_of(3, 4) + bytes_of(1, 8) + bytes_of(4, 8) + sized("general.architecture") +
      bytes_of(8, 4) + sized("llama") + sized("general.alignment") + bytes_of(4, 4) +
      bytes_of(8, 4) + sized("split.count") + bytes_of(2, 4) + bytes_of(1, 2) + sized("tokens") +
      bytes_of(9, 4) + bytes_of(8, 4) + bytes_of(2, 8) + sized("a") + sized("bc") + sized("t") +
      bytes_of(1, 4) + bytes_of(32, 8) + bytes_of(2, 4) + bytes_of(0, 8);
  return {header + std::string(32, '\1')};
}

bool fuzz_safetensors(std::string_view bytes) {
  const MemoryFile file(bytes);
  return !model_from([&](Model&) { check_safetensors(ModelFile(file.path)); }).problem;
}

Strings safetensors_seeds() {
  return {sized(R"({"__metadata__":{},"w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}})") +
          "ab"};
}

bool fuzz_torch_file(std::string_view bytes) {
  const MemoryFile file(bytes);
  FilePieces pieces;
  const Model model = model_from([&](Model&) { outline_torch_file(ModelFile(file.path), pieces); });
  for (const FilePiece& piece : pieces) insist(piece.offset + piece.bytes.size() <= bytes.size());
  return !model.problem;
}

Strings torch_file_seeds() {
  return {samples::torch_archive("abcd", /*is_zip64=*/false),
          samples::torch_archive("abcd", /*is_zip64=*/true), samples::torch_pickles("abcd")};
}

bool fuzz_config(std::string_view bytes) {
  return is_sound(read_model_config(std::string(bytes), "config.json"));
}

Strings config_seeds() {
  return {R"({"architectures":["A"],"x":[NaN,-Infinity,"\"\u00e9"],"auto_map":{"a":"b"}})",
          R"({"architectures":["A"],"peft_type":null,"_class_name":["a","b"]})",
          R"({"model_type":"t","llm_config":{"architectures":["B"]},"base_model_name_or_path":1})",
          R"({"dim":1,"n_layers":1,"moe":{"num_shared_experts":1},"vision_encoder":{},
              "multimodal":{"whisper_model_args":{"encoder_args":null}}})"};
}

bool fuzz_protocol(std::string_view bytes) {
  unpack_observation(bytes);
  const auto run = std::make_shared<WorkerRun>(Observation{.records = std::string(bytes)});
  return Exchange(run, List{}).health() != Exchange::Health::broken;
}

Strings protocol_seeds() {
  return {
      "phase\tload\nloaded\t/a.so\ndlopen\tb.so\t/a.so\nphase\tdescribe\nformat\tgguf\nversion\t1\n"
      "architecture\tA\ncapability\tA\tk\tjson\ttrue\ncapability\tA\tl\titem\ta\\tb\n"
      "begin\tresolve_type\tt\tno_class\ndescribed\tm:c\tB\tv\nbegin\tdescribe\tC\n"
      "exception\t{\"chain\":[{\"message\":\"E: a\",\"frames\":[{\"file\":\"a\"}]}]}\n"
      "begin\tdescribe\tD\nremoved\t1\t\n"
      "begin\trehearse\tk\nstage\tbuild\trunning\nmemory\tkv_bytes\t9\nparameters\t1\t2\n"
      "tensor\tmisshapen\tw\t[1]\t[2]\nfact\tfile\tf\ndevice\tT4\t9\tgiven\nrehearsed\n"
      "file\t/f\nvariable\tV\nphase\texit\n"};
}

// The checksum is made right, or no change would get past it.
bool fuzz_cache_entry(std::string_view body) {
  const auto entry =
      decode_entry(fmt::format("archreg-cache {} {:016x}\n{}", cache_format, checksum(body), body));
  if (!entry) return false;
  entry->has_expired();
  json_text(list_json(Catalog({{{"id"}, entry->inspection}}), ""));
  return true;
}

Strings cache_entry_seeds() {
  const Diagnosis diagnosis{.cause = Cause::crash,
                            .facts = {{"signal", "SIGABRT"}},
                            .phase = Phase::load,
                            .backtrace = {{}}};
  const Inspection inspection{
      .outcome = Inspection::Outcome::described,
      .architectures = {{"A", {.description = {{{"b", true}, {"d", 0.5}, {"l", Strings{"x"}}}}}},
                        {"B", {.failure = diagnosis}}},
      .diagnosis = diagnosis};
  const std::string bytes = encode_entry({.inputs = {{"/a"}},
                                          .failure_terms = FailureTerms{.lifetime = 1},
                                          .inspection = std::make_shared<Inspection>(inspection)});
  return {bytes.substr(bytes.find('\n') + 1)};
}

bool fuzz_elf(std::string_view bytes) {
  const MemoryFile file(bytes);
  read_elf_symbols(file.path);
  return !read_elf_file(file.path).problem;
}

Strings elf_seeds() {
  return {read_file(BUILD_FOLDER "/lib/archreg/example/libexample.so").value()};
}

bool fuzz_log(std::string_view bytes) {
  static const LaunchTables tables(read_manifests({BUILD_FOLDER "/lib/archreg/adapters"}),
                                   BUILD_FOLDER "/lib/archreg");
  static const Secrets secrets(Environment({"PASSWORD=a b\\é%/cd"}));
  LogExcerpt log(tables.guide().milestones());
  log.read(bytes.substr(0, bytes.size() / 2));
  log.read(bytes.substr(bytes.size() / 2));
  log.end();
  secrets.masked(std::string(bytes));
  return diagnose_log(LogStory(log, tables, secrets)).has_value();
}

Strings log_seeds() {
  return {
      R"x(Jan  2 03:04:05 h u[1]: [rank0]: Traceback (most recent call last):
Jan  2 03:04:05 h u[1]: [rank0]:   File "/a/site-packages/b/c.py", line 1, in <module>
Jan  2 03:04:05 h u[1]: [rank0]: ImportError: cannot import name 'd' from 'e' (/e.py)
)x",
      ("+ vllm serve m --api-key 'abcdefg'\n(A pid=1) \x1b[1mERROR 01-02 [a.py:1] OSError: x\r\n\n"
       "During handling of the above exception\nKeyError: {\"token\": [\"a%20b\\u00e9\"]}\n"),
      (R"({"log": "E0102 03:04:05.1 5 a.cc:1] error: -----BEGIN PRIVATE KEY----- 1/s]\n"})"
       "\nweb-1  | 0: Segmentation fault\n"),
      R"x([pod/a/b] 2026-01-02T03:04:05Z stderr P INFO 01-02 03:04:05 [a.py:1] non-default args: {'model'
[pod/a/b] 2026-01-02T03:04:06Z stderr F : 'm', 'a': [1, {'b': None}], 'c': C(d=')')}
[pod/a/b] Starting to load model 5%| | 1/2 [1:02<3:04, 5s/it]
[pod/a/b] ╭─ Traceback ─╮
[pod/a/b] │ /a.py:1 in f │
[pod/a/b] ValueError: x)x",
      ("main: loading model\na.cpp:1: GGML_ASSERT(x) failed\n#1  0x01 in f () from a.so\nAborted\n"
       "Fatal Python error: Aborted\nCurrent thread 0x1\n  File \"a.py\", line 1 in "
       "f\nTerminated\n")};
}

bool fuzz_hub_reply(std::string_view bytes) {
  next_page_in(bytes);
  wait_in(bytes);
  try {
    if (bytes.starts_with('{')) return is_commit(commit_in(bytes));
    for (const HubFile& file : files_in(bytes)) insist(is_plain_path(file.path));
    return true;
  } catch (const Error&) {
    return false;
  }
}

Strings hub_reply_seeds() {
  return {R"({"sha":")" + std::string(40, 'a') + R"(","x":"\"api\";r=0;t=55"})",
          R"([{"type":"directory","path":"<u>; rel=next"},{"type":"file","path":"a/b","size":1}])"};
}

bool fuzz_hub_reference(std::string_view bytes) {
  HubReference reference;
  try {
    reference = parse_hub_reference(std::string(bytes), Environment());
  } catch (const UsageError&) {
    return false;
  }
  insist(is_hub_name(reference.repository) && is_plain_path(reference.revision));
  return true;
}

Strings hub_reference_seeds() {
  return {"hf://org/m@refs/pr/1/sub:Q4_0", "https://hf.co/org/m/blob/a%2Fb/c/m.gguf?d#e"};
}

bool fuzz_skeleton(std::string_view bytes) {
  const auto skeleton = unpack_skeleton(bytes);
  if (!skeleton) return false;
  for (const SkeletonFile& file : skeleton->files) insist(is_plain_path(file.path));
  return true;
}

Strings skeleton_seeds() {
  Skeleton skeleton;
  for (const std::string& bytes : {safetensors_seeds()[0], gguf_seeds()[0], config_seeds()[0]}) {
    const MemoryFile file(bytes);
    skeleton.files.push_back(skeleton_file_of(ModelFile(file.path), ModelCode::left_out));
    skeleton.files.back().path = fmt::format("a/{}", skeleton.files.size());
  }
  return {pack_skeleton(skeleton)};
}

constexpr const char* shipped_manifest = BUILD_FOLDER "/lib/archreg/adapters/vllm/engine.yaml";

bool fuzz_manifest(std::string_view bytes) {
  try {
    return !parse_manifest(std::string(bytes), shipped_manifest).formats.empty();
  } catch (const UsageError&) {
    return false;
  }
}

Strings manifest_seeds() { return {read_file(shipped_manifest).value()}; }

constexpr std::array all_targets{
    FuzzTarget{"manifest", fuzz_manifest, manifest_seeds},
    FuzzTarget{"deployment", fuzz_deployment, deployment_seeds},
    FuzzTarget{"hub_reply", fuzz_hub_reply, hub_reply_seeds},
    FuzzTarget{"hub_reference", fuzz_hub_reference, hub_reference_seeds},
    FuzzTarget{"skeleton", fuzz_skeleton, skeleton_seeds},
    FuzzTarget{"gguf", fuzz_gguf, gguf_seeds},
    FuzzTarget{"safetensors", fuzz_safetensors, safetensors_seeds},
    FuzzTarget{"torch_file", fuzz_torch_file, torch_file_seeds},
    FuzzTarget{"config", fuzz_config, config_seeds},
    FuzzTarget{"protocol", fuzz_protocol, protocol_seeds},
    FuzzTarget{"cache_entry", fuzz_cache_entry, cache_entry_seeds},
    FuzzTarget{"log", fuzz_log, log_seeds},
    FuzzTarget{"elf", fuzz_elf, elf_seeds}};

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return all_targets; }

}  // namespace archreg
