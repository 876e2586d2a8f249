#include "model/values/stored_tensor.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "model/gguf_header.hpp"
#include "model/problem.hpp"
#include "model/python_json.hpp"
#include "model/readers.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

Encoding known_encoding(const std::optional<Encoding>& encoding, const StoredTensor& tensor,
                        const ModelFile& file) {
  if (encoding) return *encoding;
  throw Error(fmt::format("{} in {} has the type {}, which this archreg does not know", tensor.name,
                          file.path(), tensor.type));
}

StoredTensors gguf_tensors(const ModelFile& file) {
  StoredTensors tensors;
  GgufHeader header;
  read_gguf_header(file, header, [&](const GgufTensor& each) {
    StoredTensor& tensor = tensors.emplace_back(
        StoredTensor{.name = each.name,
                     .type = std::to_string(each.type),
                     .shape = {each.dimensions.rbegin(), each.dimensions.rend()},
                     .bytes = {each.offset, each.offset + each.bytes}});
    const std::endian order = header.is_big_endian ? std::endian::big : std::endian::little;
    tensor.encoding = known_encoding(ggml_encoding(each.type, order), tensor, file);
  });
  if (file.size() < header.end) file.throw_truncated(header.end);
  for (StoredTensor& tensor : tensors)
    tensor.bytes = {header.data_start + tensor.bytes.begin, header.data_start + tensor.bytes.end};
  return tensors;
}

// bitsandbytes and HQQ can keep packed integers in a tensor of floats, where any pattern is right.
void unmark_packed_integers(StoredTensors& tensors) {
  constexpr std::uint64_t longest_real_column = 1 << 16;
  std::set<std::string_view> with_state;
  for (const StoredTensor& tensor : tensors) {
    if (const std::size_t at = tensor.name.find(".quant_state."); at != std::string::npos)
      with_state.insert(std::string_view(tensor.name).substr(0, at));
  }
  for (StoredTensor& tensor : tensors) {
    // A tensor's state may be in the next shard.
    const bool is_flattened = tensor.name.ends_with(".weight") && tensor.shape.size() == 2 &&
                              tensor.shape[0] > longest_real_column && tensor.shape[1] == 1;
    if (is_flattened || with_state.contains(tensor.name) || tensor.name.ends_with(".W_q"))
      tensor.encoding.floats = 0;
  }
}

StoredTensors safetensors_tensors(const ModelFile& file) {
  StoredTensors tensors;
  check_safetensors(file, [&](const std::string& name, const nlohmann::json& entry,
                              std::uint64_t begin, std::uint64_t end) {
    StoredTensor& tensor = tensors.emplace_back(StoredTensor{.name = name.substr(0, longest_name),
                                                             .type = text_member(entry, "dtype"),
                                                             .bytes = {begin, end}});
    tensor.encoding = known_encoding(safetensors_encoding(tensor.type), tensor, file);
    for (const nlohmann::json& size : entry.value("shape", nlohmann::json::array())) {
      if (!size.is_number_unsigned())
        throw_invalid(file.path(), "has no valid shape for " + tensor.name);
      tensor.shape.push_back(size);
    }
  });
  unmark_packed_integers(tensors);
  return tensors;
}

}  // namespace

StoredTensors tensors_of(const ModelFile& file) {
  const bool is_gguf = file.read(0, 4) == "GGUF" || file.path().ends_with(".gguf");
  if (!is_gguf && !file.path().ends_with(".safetensors"))
    throw Error(file.path() + " is neither safetensors nor GGUF");
  StoredTensors tensors = is_gguf ? gguf_tensors(file) : safetensors_tensors(file);
  std::erase_if(tensors, [](const StoredTensor& tensor) { return tensor.bytes.size() == 0; });
  std::ranges::sort(tensors, {}, &StoredTensor::bytes);
  std::uint64_t end = 0;
  for (const StoredTensor& tensor : tensors) {
    if (std::exchange(end, tensor.bytes.end) > tensor.bytes.begin ||
        tensor.bytes.size() % tensor.encoding.block_bytes != 0) {
      throw_invalid(file.path(), "has no valid offsets for " + tensor.name);
    }
  }
  return tensors;
}

std::span<const StoredTensor> tensors_in(const StoredTensors& tensors, ByteRange range) {
  const auto first = std::ranges::partition_point(
      tensors, [&](const StoredTensor& tensor) { return tensor.bytes.end <= range.begin; });
  return {first, std::partition_point(first, tensors.end(), [&](const StoredTensor& tensor) {
            return tensor.bytes.begin < range.end;
          })};
}

}  // namespace archreg
