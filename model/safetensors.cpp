#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "model/file_pieces.hpp"
#include "model/problem.hpp"
#include "model/python_json.hpp"
#include "model/readers.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t largest_safetensors_header = 100'000'000;  // The reference reader's.
constexpr std::uint64_t largest_data = 1ULL << 50;
constexpr std::size_t length_size = 8;

std::uint64_t data_size(std::string header, const std::string& path,
                        const SafetensorHandler& take) {
  const std::uint64_t start = length_size + header.size();
  std::uint64_t end = 0;
  for_each_member(
      std::move(header), path, [&](const std::string& name, const nlohmann::json& tensor) {
        if (name == "__metadata__") return;
        const auto offsets = tensor.find("data_offsets");
        if (offsets == tensor.end() || !offsets->is_array() || offsets->size() != 2 ||
            !offsets->front().is_number_unsigned() || !offsets->back().is_number_unsigned() ||
            offsets->front() > offsets->back()) {
          throw_invalid(path, "has no valid data_offsets for " + name.substr(0, longest_name));
        }
        end = std::max(end, offsets->back().get<std::uint64_t>());
        if (take) {
          take(name, tensor, start + offsets->front().get<std::uint64_t>(),
               start + offsets->back().get<std::uint64_t>());
        }
      });
  if (end > largest_data) throw_over_limit(path, "a tensor offset", end, largest_data);
  return end;
}

}  // namespace

std::optional<std::uint64_t> safetensors_header_end(const ModelFile& file) {
  const std::uint64_t length = little_endian(file.read(0, length_size));
  if (length == 0 || length > largest_safetensors_header) return std::nullopt;
  return length_size + length;
}

void check_safetensors(const ModelFile& file, const SafetensorHandler& take) {
  file.reject_stand_in();
  if (file.size() < length_size) file.throw_truncated(length_size);
  const std::uint64_t length = little_endian(file.read(0, length_size));
  if (length > largest_safetensors_header) {
    throw_over_limit(file.path(), "a header size in bytes", length, largest_safetensors_header);
  }
  if (file.size() < length_size + length) file.throw_truncated(length_size + length);
  const std::uint64_t end =
      length_size + length + data_size(file.read(length_size, length), file.path(), take);
  if (file.size() < end) file.throw_truncated(end);
  if (file.size() == end) return;

  // The reference reader refuses a file with anything after its last tensor.
  if (file.read(end + length_size, 2) == "{\"") {
    throw_incomplete(file.path(), "is several safetensors files joined end to end, as by cat",
                     "Keep the shards as separate files, with their index.");
  }
  throw_invalid(file.path(), fmt::format("has {} bytes after its last tensor", file.size() - end));
}

}  // namespace archreg
