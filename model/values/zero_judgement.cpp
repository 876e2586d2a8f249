#include "model/values/zero_judgement.hpp"

#include "model/values/tensor_role.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t page_bytes = 4096;
// Downloaders that work in parallel cut a file at multiples of this.
constexpr std::uint64_t download_piece = 256 << 10;
// Sound values have zero bytes too, so a stretch can be this much longer at each end than its
// cause.
constexpr std::uint64_t chance_zeros = 8;

std::uint64_t overlap(ByteRange stretch, const StoredTensor& tensor) {
  return std::min(stretch.end, tensor.bytes.end) - std::max(stretch.begin, tensor.bytes.begin);
}

bool blanks(ByteRange stretch, const StoredTensor& tensor) {
  constexpr std::uint64_t least_large_table = 2 << 20;
  const std::uint64_t size = tensor.bytes.size();
  const std::uint64_t zeros = overlap(stretch, tensor);
  if (zeros <= size / 4 * 3) return false;
  const TensorRole role = role_of(tensor);
  return role == TensorRole::matrix ||
         (role == TensorRole::table && (zeros == size || size >= least_large_table));
}

class StretchJudge {
 public:
  StretchJudge(ByteRange stretch, const StoredTensors& tensors, const ModelFile& file)
      : stretch_(stretch),
        all_(tensors),
        touched_(tensors_in(tensors, stretch)),
        file_(file),
        is_tail_(stretch.end >= tensors.back().bytes.end) {}

  Zeros judge() const {
    if (touched_.empty()) return Zeros::rightful;
    if (is_tail_) return is_rightful_tail() ? Zeros::rightful : Zeros::tail;
    if (is_cut_into_pieces() || tears_a_row() || covers_most_experts()) return Zeros::gap;
    return blanks_a_matrix() ? Zeros::blank_matrix : Zeros::rightful;
  }

 private:
  std::uint64_t zeros_in(const StoredTensor& tensor) const { return overlap(stretch_, tensor); }

  bool keeps_to_multiples_of(std::uint64_t size) const {
    return stretch_.size() >= (is_tail_ ? 0 : size) && -stretch_.begin % size < chance_zeros &&
           (is_tail_ || stretch_.end % size < chance_zeros);
  }

  // A writer may align tensors as coarsely, so a stretch of whole tensors shows nothing.
  bool is_cut_into_pieces() const {
    const auto is_cut = [&](const StoredTensor& tensor) {
      return zeros_in(tensor) >= chance_zeros &&
             zeros_in(tensor) + chance_zeros <= tensor.bytes.size();
    };
    return keeps_to_multiples_of(download_piece) &&
           (is_cut(touched_.front()) || is_cut(touched_.back()));
  }

  bool blanks_a_matrix() const {
    return std::ranges::any_of(touched_, std::bind_front(blanks, stretch_));
  }

  // One expert may be dead, but not all that a shard holds.
  bool covers_most_experts() const {
    constexpr std::ptrdiff_t most_matrices_in_expert = 3;
    const auto is_dead_matrix = [&](const StoredTensor& tensor) {
      return role_of(tensor) == TensorRole::expert && zeros_in(tensor) == tensor.bytes.size() &&
             !contains(tensor.name, "scale");
    };
    return stretch_.size() > (all_.back().bytes.end - all_.front().bytes.begin) / 2 &&
           std::ranges::count_if(touched_, is_dead_matrix) > most_matrices_in_expert;
  }

  bool is_rightful_tail() const {
    const auto is_constrained = [](const StoredTensor& tensor) {
      return role_of(tensor) != TensorRole::unconstrained;
    };
    const bool is_all = stretch_.begin <= all_.front().bytes.begin;
    if ((is_all && std::ranges::any_of(all_, is_constrained)) || is_cut_into_pieces() ||
        covers_most_experts() || blanks_a_matrix()) {
      return false;
    }
    const StoredTensor& first = touched_.front();
    const bool is_in_matrix = role_of(first) == TensorRole::matrix &&
                              zeros_in(first) >= std::max(row_bytes(first), 8 * chance_zeros);
    return (!is_in_matrix && !tears_a_row() && !starts_on_page_inside_row()) ||
           is_padded_like_a_peer(first);
  }

  // This shows a cut even in rows that are too short to be told from chance zeros.
  bool starts_on_page_inside_row() const {
    const StoredTensor& first = touched_.front();
    const std::uint64_t page = stretch_.begin + -stretch_.begin % page_bytes;
    return keeps_to_multiples_of(page_bytes) && role_of(first) != TensorRole::unconstrained &&
           page > first.bytes.begin && page < first.bytes.end &&
           (page - first.bytes.begin) % unit_of(first) != 0;
  }

  // A model that was widened has the same padding in each layer.
  bool is_padded_like_a_peer(const StoredTensor& tensor) const {
    constexpr std::uint64_t margin = 8 * chance_zeros;
    const std::uint64_t padding = zeros_in(tensor);
    if (padding <= margin || padding + margin > tensor.bytes.size()) return false;
    return std::ranges::any_of(all_, [&](const StoredTensor& peer) {
      if (peer.bytes.end > stretch_.begin || peer.shape != tensor.shape ||
          peer.bytes.size() != tensor.bytes.size()) {
        return false;
      }
      const std::uint64_t edge = peer.bytes.end - padding;
      return share_of_zeros(peer, {edge + chance_zeros, peer.bytes.end}) == 1 &&
             share_of_zeros(peer, {edge - margin, edge}) < 1;
    });
  }

  bool tears_a_row() const {
    const StoredTensor& first = touched_.front();
    const StoredTensor& last = touched_.back();
    const std::uint64_t first_row = unit_of(first);
    const std::uint64_t last_row = unit_of(last);
    // The zeros before the first whole row of them, and those after the last.
    const std::uint64_t leading =
        stretch_.begin <= first.bytes.begin ? 0 : (first.bytes.end - stretch_.begin) % first_row;
    const std::uint64_t trailing =
        stretch_.end >= last.bytes.end ? 0 : (stretch_.end - last.bytes.begin) % last_row;
    return is_torn(first, {stretch_.begin, std::min(stretch_.begin + leading, stretch_.end)},
                   /*is_leading=*/true) ||
           is_torn(last, {std::max(stretch_.end - trailing, stretch_.begin), stretch_.end},
                   /*is_leading=*/false);
  }

  static std::uint64_t unit_of(const StoredTensor& tensor) {
    const std::uint64_t row = row_bytes(tensor);
    return row != 0 ? row : tensor.bytes.size();
  }

  // `part` is what the stretch has of a row at one of its ends.
  bool is_torn(const StoredTensor& tensor, ByteRange part, bool is_leading) const {
    constexpr std::uint64_t longest_flattened_rows = 64 << 10;
    const std::uint64_t row = row_bytes(tensor);
    const std::uint64_t slack =
        is_tail_ ? 2 * chance_zeros
                 : std::clamp(unit_of(tensor) / 8, 2 * chance_zeros, 8 * chance_zeros);
    if (part.size() <= slack || role_of(tensor) == TensorRole::unconstrained) return false;
    if (!is_tail_ && !keeps_to_multiples_of(page_bytes)) {
      // Columns of zeros, and rows that all but died, give stretches as short as these.
      if (stretch_.size() < (row != 0 ? 2 * row : longest_flattened_rows)) return false;
      const std::uint64_t to_block =
          is_leading ? tensor.bytes.end - part.begin : part.end - tensor.bytes.begin;
      if (tensor.encoding.is_quantized && stretch_.size() < download_piece &&
          to_block % tensor.encoding.block_bytes < chance_zeros / 2) {
        return false;
      }
    }
    return !is_sparse_around(tensor, part, is_leading);
  }

  // Whether the values beside the stretch are mostly zeros too: the rest of that row, or the same
  // columns of the nearest rows that the stretch does not touch.
  bool is_sparse_around(const StoredTensor& tensor, ByteRange part, bool is_leading) const {
    constexpr double sparse = 0.7;
    constexpr std::uint64_t sample = 256;
    const auto is_sparse = [&](std::uint64_t begin, std::uint64_t size) {
      return share_of_zeros(tensor, {begin, begin + size}) > sparse;
    };
    if (is_sparse(is_leading ? part.begin - sample : part.end, sample)) return true;
    const std::uint64_t row = row_bytes(tensor);
    if (row == 0) return false;
    const auto whole_rows = [&](std::uint64_t size) { return (size + row - 1) / row * row; };
    return is_sparse(part.begin - whole_rows(part.end - stretch_.begin), part.size()) ||
           is_sparse(part.begin + whole_rows(stretch_.end - part.begin), part.size());
  }

  // Of the first elements in `range`. This is 0 unless it lies within the tensor.
  double share_of_zeros(const StoredTensor& tensor, ByteRange range) const {
    if (range.begin < tensor.bytes.begin || range.begin >= range.end ||
        range.end > tensor.bytes.end)
      return 0;
    const std::uint64_t size = tensor.encoding.is_quantized ? 1 : tensor.encoding.block_bytes;
    const std::uint64_t begin = range.begin + (tensor.bytes.end - range.begin) % size;
    if (begin + size > range.end) return 0;
    const std::string bytes = file_.read(begin, std::min(range.end - begin, page_bytes));
    const std::size_t elements = bytes.size() / size;
    std::size_t zeros = 0;
    for (std::size_t index = 0; index < elements; ++index) {
      const std::string_view element = std::string_view(bytes).substr(index * size, size);
      if (element.find_first_not_of('\0') == std::string_view::npos) ++zeros;
    }
    return static_cast<double>(zeros) / static_cast<double>(elements);
  }

  ByteRange stretch_;
  const StoredTensors& all_;
  std::span<const StoredTensor> touched_;
  const ModelFile& file_;
  bool is_tail_;
};

}  // namespace

Zeros judge_zeros(ByteRange stretch, const StoredTensors& tensors, const ModelFile& file) {
  return StretchJudge(stretch, tensors, file).judge();
}

std::span<const StoredTensor> tensors_damaged_by(ByteRange stretch, Zeros kind,
                                                 const StoredTensors& tensors) {
  const auto is_spared = [&](const StoredTensor& tensor) {
    return kind == Zeros::blank_matrix
               ? !blanks(stretch, tensor)
               : overlap(stretch, tensor) < std::min(chance_zeros, tensor.bytes.size());
  };
  auto damaged = tensors_in(tensors, stretch);
  while (damaged.size() > 1 && is_spared(damaged.front())) damaged = damaged.subspan(1);
  while (damaged.size() > 1 && is_spared(damaged.back()))
    damaged = damaged.first(damaged.size() - 1);
  return damaged;
}

}  // namespace archreg
