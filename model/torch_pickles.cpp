// The old format is five pickles: a magic number, a version, the host's sizes, the object, and the
// keys of its storages. Each storage follows in that order, as a count of 8 bytes and the values.

#include <deque>
#include <map>

#include "model/pickle_scan.hpp"
#include "model/problem.hpp"
#include "model/torch_file.hpp"

namespace archreg {
namespace {
using Step = PickleStep::Kind;

constexpr std::string_view torch_magic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
constexpr int pickle_count = 5;
constexpr std::size_t count_size = 8;
constexpr std::size_t first_read = 64 << 10;
constexpr std::size_t largest_pickles = 16 << 20;
constexpr std::uint64_t most_elements = 1ULL << 43;

std::uint64_t element_size(std::string_view storage_type) {
  static const std::map<std::string_view, std::uint64_t> sizes{
      {"BoolStorage", 1},  {"ByteStorage", 1}, {"CharStorage", 1},         {"UntypedStorage", 1},
      {"ShortStorage", 2}, {"HalfStorage", 2}, {"BFloat16Storage", 2},     {"IntStorage", 4},
      {"FloatStorage", 4}, {"LongStorage", 8}, {"ComplexFloatStorage", 8}, {"DoubleStorage", 8}};
  const auto found = sizes.find(storage_type.substr(storage_type.find('\n') + 1));
  return found == sizes.end() ? 0 : found->second;
}

struct StorageExtent {
  std::uint64_t count = 0;
  std::uint64_t element_size = 0;  // Zero if its type is not known.
};

// What the opcodes say of the storages, which lie at no other stated place.
class PickleRow {
 public:
  explicit PickleRow(std::string_view bytes) {
    std::string_view rest = bytes;
    for (int stops = 0; stops < pickle_count;) {
      const PickleStep step = next_pickle_step(rest);
      last = step.kind;
      if (last == Step::cut || last == Step::unknown) break;
      take(step, /*is_key_list=*/stops == pickle_count - 1);
      if (last == Step::stop) ++stops;
    }
    size = bytes.size() - rest.size();
  }

  Step last = Step::cut;
  std::size_t size = 0;
  std::vector<StorageExtent> storages;

 private:
  void take(const PickleStep& step, bool is_key_list) {
    if (step.kind == Step::remember) {
      memo_[little_endian(step.operand)] = recent_.back();
    } else if (step.kind == Step::persistent_id) {
      note_storage();
    } else if (is_key_list && step.kind == Step::text) {
      storages.push_back(extents_[step.operand]);
    } else {
      recent_.pop_front();
      recent_.push_back(step.kind == Step::recall ? memo_[little_endian(step.operand)] : step);
    }
  }

  // The last steps made the tuple ("storage", TYPE, KEY, DEVICE, COUNT, None).
  void note_storage() {
    if (recent_[0].operand != "storage" || recent_[4].kind != Step::number) return;
    extents_[recent_[2].operand] = {little_endian(recent_[4].operand),
                                    element_size(recent_[1].operand)};
  }

  std::deque<PickleStep> recent_ = std::deque<PickleStep>(7);
  std::map<std::uint64_t, PickleStep> memo_;
  std::map<std::string_view, StorageExtent> extents_;
};

// PyTorch refuses any other file, and gives its reason by the first name that it meets. What is
// kept ends there, so that no other reader of pickles finds anything to call.
std::string harmless_start(const ModelFile& file) {
  std::string start = file.read(0, 256);
  if (model_from([&](Model&) { reject_pointer_or_page(start, ""); }).problem &&
      starts_with_any(trim(start), {"<", "v"})) {
    return start;
  }
  std::string_view rest = start;
  for (Step step = Step::other; step != Step::stop && step < Step::unknown;) {
    step = next_pickle_step(rest).kind;
    if (step == Step::global || step == Step::other_import) break;
  }
  return start.substr(0, std::max<std::size_t>(1, start.size() - rest.size()));
}

std::string count_bytes(std::uint64_t count) {
  std::string bytes;
  for (; bytes.size() < count_size; count >>= 8) bytes += static_cast<char>(count);
  return bytes;
}

void outline_storages(const ModelFile& file, const PickleRow& row, FilePieces& pieces) {
  std::uint64_t end = row.size;
  std::optional<std::uint64_t> first_wrong;
  for (const auto [count, size] : row.storages) {
    if (size == 0 || count > most_elements || end > most_elements) return pieces.clear();
    if (!first_wrong && end + count_size <= file.size() &&
        !keep_storage_mark(file, {end, count_bytes(count)}, pieces)) {
      first_wrong = end;
    }
    end += count_size + count * size;
  }
  if (first_wrong && little_endian(file.read(*first_wrong, count_size)) != 0) return pieces.clear();
  if (end > file.size()) file.throw_truncated(end);
  if (first_wrong) throw_unfilled(file, "the size of a storage");
}

}  // namespace

void outline_torch_pickles(const ModelFile& file, FilePieces& pieces) {
  if (file.read(2, torch_magic.size()) != torch_magic || file.read(0, 1) != "\x80") {
    pieces.push_back({0, harmless_start(file)});
    return file.reject_stand_in();
  }
  for (std::size_t size = first_read; size <= largest_pickles; size *= 4) {
    const std::string start = file.read(0, size);
    const PickleRow row(start);
    if (row.last == Step::cut && start.size() < file.size()) continue;
    pieces.push_back({0, row.last == Step::cut ? start : start.substr(0, row.size)});
    if (row.last == Step::cut) file.throw_truncated(file.size() + 1);
    if (row.last == Step::stop) return outline_storages(file, row, pieces);
    if (start[row.size - 1] == '\0') throw_unfilled(file, "its list of tensors");
    return;
  }
}

}  // namespace archreg
