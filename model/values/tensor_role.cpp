#include "model/values/tensor_role.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t least_large_tensor = 256 << 10;

// With a dot at each end, so that ".gate." finds a whole part of it.
std::string dotted_name(const StoredTensor& tensor) { return "." + lower_case(tensor.name) + "."; }

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> ends) {
  return std::ranges::any_of(ends, [&](std::string_view end) { return text.ends_with(end); });
}

bool is_vector(const StoredTensor& tensor) {
  return std::ranges::count_if(tensor.shape, [](std::uint64_t size) { return size > 1; }) < 2;
}

// bitsandbytes stores a matrix as one long column.
bool is_flattened_matrix(const StoredTensor& tensor) {
  return tensor.shape.size() == 2 && tensor.shape[1] == 1 && tensor.encoding.floats == 0 &&
         tensor.name.ends_with(".weight");
}

bool is_numbered_expert(std::string_view name) {
  const std::size_t at = name.find("experts.");
  return at != std::string_view::npos &&
         (name.find_first_of("0123456789", at) == at + 8 || contains(name, ".expert_"));
}

}  // namespace

TensorRole role_of(const StoredTensor& tensor) {
  const std::string name = dotted_name(tensor);
  if (contains_any(name, {"bias", "mask", "zeros.", "zero_point", ".zero.", ".g_idx."}) ||
      tensor.type == "BOOL" || tensor.type == "I64") {
    return TensorRole::unconstrained;
  }
  if (is_vector(tensor) && !is_flattened_matrix(tensor)) {
    const bool is_norm = contains_any(name, {"norm", ".ln_"}) && name.ends_with(".weight.");
    return is_norm ? TensorRole::may_start_blank : TensorRole::unconstrained;
  }
  const bool is_table = contains_any(name, {"embed", "embd", ".wte.", "head.", ".shared.weight.",
                                            ".classifier.", ".score."}) ||
                        name.starts_with(".output.");
  // A LoRA of embeddings starts with its A half at zero, and not its B.
  if (contains_any(name, {"lora_b", "lora_up", "lora.up"}) ||
      (is_table && contains(name, "lora")) ||
      contains_any(name, {".gate.", "_gate_inp", "expert_gate.", "router", "norm", "position",
                          "pos_emb", ".wpe.", "token_type", "adaln", "modulation", "zero_conv"})) {
    return TensorRole::may_start_blank;
  }
  if (is_numbered_expert(name)) return TensorRole::expert;
  if (is_table || contains(name, "lora")) return TensorRole::table;  // Ranks are padded too.
  // Small parameters that belong to no layer often start at zero.
  const bool is_of_layer = ends_with_any(name, {"weight.", "weight_packed.", ".scales.", "_proj."});
  return is_of_layer || tensor.bytes.size() >= least_large_tensor ? TensorRole::matrix
                                                                  : TensorRole::may_start_blank;
}

std::uint64_t row_bytes(const StoredTensor& tensor) {
  constexpr std::uint64_t least_row = 32;
  if (is_flattened_matrix(tensor)) return 0;
  if (is_vector(tensor)) return tensor.bytes.size();
  // The innermost dimensions of a convolution, or of packed blocks, are less than a row.
  std::uint64_t row = tensor.bytes.size() / std::max<std::uint64_t>(tensor.shape[0], 1);
  for (std::size_t index = 1; index + 1 < tensor.shape.size(); ++index) {
    const std::uint64_t inner = row / std::max<std::uint64_t>(tensor.shape[index], 1);
    if (inner < least_row) break;
    row = inner;
  }
  return std::max<std::uint64_t>(row, 1);
}

NonFinite without_rightful(NonFinite found, const StoredTensor& tensor) {
  const std::string name = dotted_name(tensor);
  const bool is_bound = is_vector(tensor) &&
                        (ends_with_any(name, {"_min.", "_max.", ".min.", ".max."}) ||
                         contains_any(name, {"min_val", "max_val", "clip", "clamp", "bound"})) &&
                        !ends_with_any(name, {".weight.", ".bias."});
  const bool is_mask = contains(name, "mask") && !name.ends_with(".weight.");
  // These are added to scores before a softmax or a choice, where -inf rules a candidate out.
  const bool is_added_to_scores =
      contains_any(name, {".attn.bias.", ".attention.bias.", "attn_bias", "attention_bias", "alibi",
                          "logits_bias", "logit_bias", "head.bias.", ".predictions.bias.", "sinks.",
                          "correction_bias", "exp_probs_b", ".gate.bias.", ".router.bias."}) ||
      name == ".output.bias." || (name.ends_with("bias.") && !is_vector(tensor));
  if (is_bound || is_mask) found.positive_infinities = 0;
  if (is_bound || is_mask || is_added_to_scores) found.negative_infinities = 0;
  return found;
}

}  // namespace archreg
