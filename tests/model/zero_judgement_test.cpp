#include "model/values/zero_judgement.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "model/values/tensor_role.hpp"
#include "model/values/zero_finder.hpp"

namespace archreg {
namespace {

using Shapes = std::vector<std::pair<std::string, std::vector<std::uint64_t>>>;

// A file of BF16 tensors that has no zero byte until it is given some.
class MadeWeights {
 public:
  explicit MadeWeights(const Shapes& shapes) {
    for (const auto& [name, shape] : shapes) {
      const std::uint64_t begin = bytes_.size();
      bytes_.append(std::accumulate(shape.begin(), shape.end(), 2UL, std::multiplies()), '\x3c');
      tensors_.push_back(
          {name, "BF16", shape, {begin, bytes_.size()}, safetensors_encoding("BF16").value()});
    }
  }

  const StoredTensor& operator[](const std::string& name) const {
    return *std::ranges::find(tensors_, name, &StoredTensor::name);
  }
  std::uint64_t row(const std::string& name, std::uint64_t index) const {
    return (*this)[name].bytes.begin + index * (*this)[name].shape.back() * 2;
  }

  void zero(std::uint64_t begin, std::uint64_t end = UINT64_MAX) {
    const std::uint64_t size = std::min<std::uint64_t>(end, bytes_.size()) - begin;
    bytes_.replace(begin, size, size, '\0');
  }
  void zero_all(const std::string& name) { zero(row(name, 0), (*this)[name].bytes.end); }
  void zero_rows(const std::string& name, std::uint64_t first, std::uint64_t end) {
    zero(row(name, first), row(name, end));
  }

  Zeros worst() const {
    const ModelFile file("made", bytes_.size(), [&](std::uint64_t offset, std::size_t count) {
      return bytes_.substr(offset, count);
    });
    const ByteRange data{tensors_[0].bytes.begin, bytes_.size()};
    std::optional<Zeros> found;
    ZeroFinder(data, [&](ByteRange stretch) {
      if (stretch.size() < shortest_stretch) return;
      found = std::max(found.value_or(Zeros::rightful), judge_zeros(stretch, tensors_, file));
    }).add(std::string_view(bytes_).substr(data.begin));
    return found.value();  // A case with no stretch would test nothing.
  }

 private:
  std::string bytes_ = std::string(1000, 'h');
  StoredTensors tensors_;
};

const Shapes dense_model{{"model.embed_tokens.weight", {1024, 512}},
                         {"model.layers.0.input_layernorm.weight", {512}},
                         {"model.layers.0.mlp.down_proj.weight", {512, 1024}},
                         {"model.layers.0.mlp.gate.weight", {8, 512}},
                         {"model.layers.0.self_attn.bias", {1, 1, 512, 512}},
                         {"model.layers.0.self_attn.q_proj.bias", {512}},
                         {"model.layers.0.self_attn.q_proj.weight", {64, 512}},
                         {"model.layers.0.self_attn.v_proj.weight", {64, 512}},
                         {"model.norm.weight", {512}}};
const std::string made_table = dense_model[0].first;
const std::string made_matrix = dense_model[2].first;
const std::string made_query = dense_model[6].first;
const std::string made_value = dense_model[7].first;
const std::string made_norm = dense_model[8].first;

const Shapes head_last{{made_matrix, {64, 512}}, {"lm_head.weight", {1024, 512}}};
const Shapes matrix_last{{made_query, {64, 512}}, {made_value, {64, 512}}};
const Shapes lora_halves{{"q_proj.lora_A.weight", {8, 512}},
                         {"q_proj.lora_B.weight", {512, 8}},
                         {"v_proj.lora_A.weight", {8, 512}},
                         {"v_proj.lora_B.weight", {4096, 8}}};

Shapes numbered_experts() {
  Shapes shapes;
  for (const char* expert : {"0", "1", "2", "3"}) {
    for (const char* matrix : {"w1", "w2", "w3"})
      shapes.push_back(
          {std::string("moe.experts.") + expert + "." + matrix + ".weight", {32, 256}});
  }
  return shapes;
}

struct ZeroCase {
  const char* name;
  Shapes shapes;
  void (*damage)(MadeWeights& made);
  Zeros expected;
};

TEST(ZeroJudgement, TellsWhatADownloadLeavesFromWhatAModelMayHave) {
  using Made = MadeWeights;
  using enum Zeros;
  const std::vector<ZeroCase> cases{
      {"a bias", dense_model, [](Made& m) { m.zero_all(dense_model[5].first); }, rightful},
      {"a gate", dense_model, [](Made& m) { m.zero_all(dense_model[3].first); }, rightful},
      {"a last norm", dense_model, [](Made& m) { m.zero_all(made_norm); }, rightful},
      {"a causal mask", dense_model,
       [](Made& m) {
         for (unsigned row = 0; row < 512; ++row)
           m.zero(m.row(dense_model[4].first, row) + 2 * row + 2,
                  m.row(dense_model[4].first, row + 1));
       },
       rightful},
      {"padding, and then a norm", dense_model,
       [](Made& m) { m.zero(m.row(made_table, 700), m.row(made_matrix, 0)); }, rightful},
      {"untrained rows", dense_model, [](Made& m) { m.zero_rows(made_table, 100, 612); }, rightful},
      {"dead rows beside chance zeros", dense_model,
       [](Made& m) { m.zero(m.row(made_matrix, 7) - 6, m.row(made_matrix, 135) + 3); }, rightful},
      {"pruned heads of two matrices", dense_model,
       [](Made& m) { m.zero(m.row(made_query, 48), m.row(made_value, 16)); }, rightful},
      {"padded columns, and dead rows", dense_model,
       [](Made& m) {
         for (unsigned row = 1; row <= 512; ++row)
           m.zero(m.row(made_matrix, row) - 700, m.row(made_matrix, row));
         m.zero_rows(made_matrix, 20, 30);
       },
       rightful},
      {"rows that all but died", dense_model,
       [](Made& m) {
         m.zero(m.row(made_matrix, 20), m.row(made_matrix, 20) + 900);
         m.zero(m.row(made_matrix, 20) + 902, m.row(made_matrix, 30));
       },
       rightful},
      {"a head's padding at the end", head_last,
       [](Made& m) { m.zero_rows("lm_head.weight", 900, 1024); }, rightful},
      {"the same padding in each matrix", matrix_last,
       [](Made& m) {
         m.zero_rows(made_query, 56, 64);
         m.zero_rows(made_value, 56, 64);
       },
       rightful},
      {"fresh B halves", lora_halves,
       [](Made& m) {
         m.zero_all(lora_halves[1].first);
         m.zero_all(lora_halves[3].first);
       },
       rightful},
      {"a dead last expert", numbered_experts(),
       [](Made& m) { m.zero(m.row("moe.experts.3.w1.weight", 0)); }, rightful},

      {"a whole matrix", dense_model, [](Made& m) { m.zero_all(made_matrix); }, blank_matrix},
      {"whole embeddings", dense_model, [](Made& m) { m.zero_all(made_table); }, blank_matrix},
      {"an A half", lora_halves, [](Made& m) { m.zero_all(lora_halves[2].first); }, blank_matrix},

      {"one page", dense_model, [](Made& m) { m.zero(300 << 12, 301 << 12); }, gap},
      {"a piece of embeddings", dense_model, [](Made& m) { m.zero(256 << 10, 512 << 10); }, gap},
      {"any bytes of a matrix", dense_model,
       [](Made& m) { m.zero(m.row(made_matrix, 3) + 777, m.row(made_matrix, 9) + 333); }, gap},
      {"a piece that ends with its tensor", dense_model,
       [](Made& m) { m.zero(m.row(made_table, 900) + 500, m.row(made_matrix, 0)); }, gap},
      {"a piece of a matrix with 2:4 sparsity", dense_model,
       [](Made& m) {
         for (auto at = m.row(made_matrix, 0); at < m.row(made_matrix, 512); at += 8)
           m.zero(at, at + 4);
         m.zero(m.row(made_matrix, 3) + 777, m.row(made_matrix, 9) + 333);
       },
       gap},
      {"a piece across experts", numbered_experts(), [](Made& m) { m.zero(20'000, 70'000); }, gap},

      {"many tensors", dense_model, [](Made& m) { m.zero(1'500'000); }, tail},
      {"all after the header", lora_halves, [](Made& m) { m.zero(1000); }, tail},
      {"most of a last norm", dense_model, [](Made& m) { m.zero(m.row(made_norm, 0) + 300); },
       tail},
      {"part of a head", head_last, [](Made& m) { m.zero(m.row("lm_head.weight", 900) - 40); },
       tail},
      {"a last matrix's last rows", matrix_last, [](Made& m) { m.zero_rows(made_value, 56, 64); },
       tail},
      {"part of a trained B half", lora_halves, [](Made& m) { m.zero(16 << 12); }, tail},
      {"most experts of a shard", numbered_experts(),
       [](Made& m) { m.zero(m.row("moe.experts.1.w1.weight", 0)); }, tail},
  };
  for (const ZeroCase& each : cases) {
    MadeWeights made(each.shapes);
    each.damage(made);
    EXPECT_EQ(made.worst(), each.expected) << each.name;
  }
}

TEST(TensorRole, ExcusesOnlyTheInfinitiesThatATensorIsMeantToHave) {
  const std::vector<std::tuple<std::string, std::vector<std::uint64_t>, NonFinite>> cases{
      {"h.0.attn.masked_bias", {}, {1, 0, 0}},      {"decoder.causal_mask", {8, 8}, {1, 0, 0}},
      {"audio_tower.ffw.input_max", {}, {1, 0, 0}}, {"final_logits_bias", {1, 8}, {1, 1, 0}},
      {"self_attn.q_proj.bias", {8}, {1, 1, 1}},    {"mask_decoder.proj.weight", {8, 8}, {1, 1, 1}},
      {"clip_model.norm.weight", {8}, {1, 1, 1}},   {"blk.0.attn_q.weight", {8, 8}, {1, 1, 1}}};
  for (const auto& [name, shape, faulty] : cases)
    EXPECT_EQ(without_rightful({1, 1, 1}, {.name = name, .shape = shape}), faulty) << name;
}

}  // namespace
}  // namespace archreg
