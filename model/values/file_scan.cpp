#include "model/values/file_scan.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <mutex>

#include "model/problem.hpp"
#include "model/values/tensor_role.hpp"
#include "model/values/zero_finder.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

// A piece is examined while the copy has left it in the core's own cache. A mapping would save that
// copy, but it costs as much in page faults, and raises SIGBUS if the file shrinks or its disk
// fails.
constexpr std::uint64_t piece_bytes = 256 << 10;
// A thread reads this much in order, so that the kernel reads ahead of it.
constexpr std::uint64_t part_bytes = 16 << 20;

// This differs once the file has been written to or replaced.
auto stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) throw_system_error("cannot read " + path);
  return std::tuple(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void read_exactly(const Descriptor& file, const std::string& path, ByteRange range, char* buffer) {
  for (std::uint64_t done = 0; done < range.size();) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(file.get(), buffer + done, range.size() - done,
                                                 static_cast<off_t>(range.begin + done)));
    if (got < 0) throw_system_error("cannot read " + path);
    if (got == 0) throw Error(path + " shrank while it was being read");
    done += got;
  }
}

class FileScan {
 public:
  FileScan(const std::string& path, ScanProgress& progress)
      : file_(path), stamp_(stamp_of(path)), tensors_(tensors_of(file_)), progress_(progress) {
    for (const StoredTensor& tensor : tensors_)
      counters_.try_emplace(tensor.encoding, tensor.encoding);
    if (!tensors_.empty()) data_ = {tensors_.front().bytes.begin, tensors_.back().bytes.end};
  }

  FileValues run(unsigned threads) {
    const std::uint64_t parts = (data_.end + part_bytes - 1) / part_bytes;
    for_each_in_parallel(parts, threads, [&](std::uint64_t index) {
      const ByteRange part{std::max(index * part_bytes, data_.begin),
                           std::min((index + 1) * part_bytes, data_.end)};
      if (part.begin < part.end) scan_part(part);
    });
    judge_loose_ends();
    if (stamp_of(file_.path()) != stamp_)
      throw Error(file_.path() + " changed while it was being read");
    return conclusion();
  }

 private:
  void scan_part(ByteRange part) {
    // The kernel follows one reader for each open file.
    const Descriptor file = open_for_reading(file_.path());
    if (!file) throw_system_error("cannot read " + file_.path());
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    struct alignas(64) Buffer {
      std::array<char, piece_bytes + largest_block_bytes> bytes;
    };
    const auto buffer = std::make_unique_for_overwrite<Buffer>();
    ZeroFinder finder(part, [&](ByteRange stretch) {
      if (stretch.begin != part.begin && stretch.end != part.end) return add_stretch(stretch);
      const std::scoped_lock lock(mutex_);
      loose_ends_.push_back(stretch);
    });
    for (ByteRange piece{part.begin, part.begin}; piece.end < part.end;) {
      if (progress_.must_stop) throw Error("the reading of " + file_.path() + " was stopped");
      piece = {piece.end, std::min((piece.end / piece_bytes + 1) * piece_bytes, part.end)};
      const auto tensors = tensors_in(tensors_, piece);
      const std::uint64_t end =
          tensors.empty() ? piece.end : std::max(piece.end, next_block(tensors.back(), piece.end));
      read_exactly(file, file_.path(), {piece.begin, end}, buffer->bytes.data());
      const std::string_view bytes(buffer->bytes.data(), end - piece.begin);
      for (const StoredTensor& tensor : tensors) count_non_finite(tensor, piece, bytes);
      finder.add(bytes.substr(0, piece.size()));
      progress_.bytes_read += piece.size();
    }
  }

  // Where the tensor's first block from `offset` on starts, or else where the tensor ends.
  static std::uint64_t next_block(const StoredTensor& tensor, std::uint64_t offset) {
    offset = std::clamp(offset, tensor.bytes.begin, tensor.bytes.end);
    return offset + (tensor.bytes.end - offset) % tensor.encoding.block_bytes;
  }

  // A block belongs to the piece that it starts in, so `bytes` go on to the end of the last one.
  void count_non_finite(const StoredTensor& tensor, ByteRange piece, std::string_view bytes) {
    const ByteRange blocks{next_block(tensor, piece.begin), next_block(tensor, piece.end)};
    const NonFinite found = counters_.at(tensor.encoding)
                                .count(bytes.substr(blocks.begin - piece.begin, blocks.size()));
    if (!found.any()) return;
    const std::scoped_lock lock(mutex_);
    non_finite_[&tensor] += found;
  }

  void judge_loose_ends() {
    std::ranges::sort(loose_ends_);
    for (auto next = loose_ends_.begin(); next != loose_ends_.end();) {
      ByteRange stretch = *next++;
      while (next != loose_ends_.end() && next->begin == stretch.end) stretch.end = next++->end;
      if (stretch.size() >= shortest_stretch) add_stretch(stretch);
    }
  }

  void add_stretch(ByteRange stretch) {
    const Zeros kind = judge_zeros(stretch, tensors_, file_);
    if (kind == Zeros::rightful) return;
    const std::scoped_lock lock(mutex_);
    ++values_.zero_stretches;
    values_.zero_bytes += stretch.size();
    zeros_.emplace(std::pair(kind == Zeros::blank_matrix, stretch), kind);
    if (zeros_.size() > most_listed_faults) zeros_.erase(std::prev(zeros_.end()));
  }

  FileValues conclusion() {
    values_.path = file_.path();
    values_.tensors = tensors_.size();
    for (const StoredTensor& tensor : tensors_) values_.bytes += tensor.bytes.size();
    for (const auto& [tensor, all] : non_finite_) {
      const NonFinite found = without_rightful(all, *tensor);
      if (!found.any() || ++values_.non_finite_tensors > most_listed_faults) continue;
      const Encoding& encoding = tensor->encoding;
      values_.non_finite.push_back({tensor->name, encoding,
                                    tensor->bytes.size() / encoding.block_bytes * encoding.floats,
                                    found});
    }
    for (const auto& [order, kind] : zeros_) {
      const auto damaged = tensors_damaged_by(order.second, kind, tensors_);
      values_.zeros.push_back({kind, order.second, damaged.front().name, damaged.size()});
    }
    return std::move(values_);
  }

  const ModelFile file_;
  const decltype(stamp_of("")) stamp_;
  const StoredTensors tensors_;
  ScanProgress& progress_;
  std::map<Encoding, NonFiniteCounter> counters_;
  ByteRange data_;

  std::mutex mutex_;  // This guards the rest.
  std::map<const StoredTensor*, NonFinite> non_finite_;
  std::vector<ByteRange> loose_ends_;                  // Zeros at the ends of parts.
  std::map<std::pair<bool, ByteRange>, Zeros> zeros_;  // In the order in which they are listed.
  FileValues values_;
};

}  // namespace

FileValues scan_file(const std::string& path, unsigned threads, ScanProgress& progress) {
  try {
    return FileScan(path, progress).run(threads);
  } catch (const ModelProblem& problem) {
    const std::string& sentence = problem.diagnosis.summary;
    return {path, sentence.substr(0, sentence.size() - 1)};
  } catch (const Error& error) {
    return {path, error.what()};
  }
}

}  // namespace archreg
