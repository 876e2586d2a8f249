// A zip archive holds the pickle, a few small records, and one record for each storage.

#include <algorithm>

#include "model/problem.hpp"
#include "model/torch_file.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t end_search_size = 1024;
constexpr std::uint64_t end_record_size = 22;
constexpr std::uint64_t zip64_locator_size = 20;
constexpr std::uint64_t zip64_end_size = 56;
constexpr std::uint64_t directory_entry_size = 46;
constexpr std::uint64_t local_header_size = 30;
constexpr std::uint64_t is_in_zip64_field = 0xffff'ffff;
constexpr std::uint64_t largest_directory = 32 << 20;
constexpr std::size_t most_records = 1 << 17;
constexpr std::ptrdiff_t most_describing_records = 16;  // Each may cost a request.
// A tensor takes about 150 bytes of the pickle, so one that is far larger holds values of its own.
constexpr std::uint64_t pickle_bytes_for_any_file = 4 << 20;
constexpr std::uint64_t pickle_bytes_for_a_record = 512;

struct ZipRecord {
  std::string_view name;  // Without the folder that holds them all.
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t offset = 0;
};

std::uint64_t zip_field(std::string_view bytes, std::uint64_t offset, std::size_t size) {
  return offset < bytes.size() ? little_endian(bytes.substr(offset, size)) : 0;
}

bool is_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

void widen_to_zip64(std::string_view extras, ZipRecord& record) {
  std::uint64_t at = 0;
  while (at < extras.size() && zip_field(extras, at, 2) != 1)
    at += 4 + zip_field(extras, at + 2, 2);
  at += 4;
  for (std::uint64_t* field : {&record.size, &record.stored_size, &record.offset}) {
    if (*field != is_in_zip64_field) continue;
    *field = zip_field(extras, at, 8);
    at += 8;
  }
}

std::optional<std::vector<ZipRecord>> records_in(std::string_view directory) {
  std::vector<ZipRecord> records;
  while (!directory.empty()) {
    const std::uint64_t name_size = zip_field(directory, 28, 2);
    const std::uint64_t extras_size = zip_field(directory, 30, 2);
    const std::uint64_t size =
        directory_entry_size + name_size + extras_size + zip_field(directory, 32, 2);
    if (!directory.starts_with("PK\1\2") || size > directory.size()) return std::nullopt;
    const std::string_view path = directory.substr(directory_entry_size, name_size);
    records.push_back({.name = path.substr(path.find('/') + 1),
                       .size = zip_field(directory, 24, 4),
                       .stored_size = zip_field(directory, 20, 4),
                       .offset = zip_field(directory, 42, 4)});
    widen_to_zip64(directory.substr(directory_entry_size + name_size, extras_size), records.back());
    directory.remove_prefix(size);
  }
  return records;
}

bool describes_tensors(const ZipRecord& record) {
  return has({"data.pkl", "version", "byteorder", ".format_version", ".storage_alignment",
              ".data/version", ".data/serialization_id"},
             std::string(record.name));
}

std::string end_of_archive(const ModelFile& file) {
  return file.read(file.size() - std::min(file.size(), end_search_size), end_search_size);
}

class ArchiveOutline {
 public:
  ArchiveOutline(const ModelFile& file, FilePieces& pieces)
      : file_(file),
        pieces_(pieces),
        is_blank_(file.size() < 2 * local_header_size || is_zeros(file.read(4, 8))),
        end_(end_of_archive(file)) {}

  // False if the archive is over the limits, or of a kind that only the engine could judge.
  bool read() {
    const std::size_t found = end_.rfind(zip_end_mark);
    if (is_blank_ && end_.ends_with(zip_end_mark)) return false;
    if (found == std::string::npos || end_.size() - found < end_record_size) throw_endless();
    const auto [offset, size] = place_of_directory(found);
    if (offset > file_.size() || size > file_.size() - offset ||
        file_.size() - offset > largest_directory) {
      return false;
    }
    const std::string directory = file_.read(offset, file_.size() - offset);
    const auto records = records_in(std::string_view(directory).substr(0, size));
    if (!records && !is_zeros(directory.substr(0, 4))) return false;
    pieces_.push_back({0, std::string(zip_record_mark)});
    pieces_.push_back({offset, directory});
    if (!records) throw_unfilled(file_, "its archive's directory");
    if (records->size() > most_records ||
        std::ranges::count_if(*records, describes_tensors) > most_describing_records) {
      return false;
    }
    room_ = pickle_bytes_for_any_file + records->size() * pickle_bytes_for_a_record;
    for (const ZipRecord& record : *records) {
      if (record.offset > offset || offset - record.offset < local_header_size) return false;
      if (describes_tensors(record) ? !keep_whole(record) : !keep_mark(record)) return false;
    }
    if (!unfilled_.empty()) throw_unfilled(file_, "its record " + unfilled_);
    return true;
  }

 private:
  // The pieces tell a file that was cut from one that ends in zeros, as the whole file does.
  [[noreturn]] void throw_endless() {
    pieces_.push_back({0, file_.read(0, local_header_size)});
    if (is_zeros(end_) && !is_blank_) throw_unfilled(file_, "its archive's end record");
    if (file_.size() > local_header_size) pieces_.push_back({file_.size() - 1, "\1"});
    throw_incomplete(file_.path(), "is truncated: its archive has no end record",
                     "Resume its download, or download it again; check the free disk space.");
  }

  std::pair<std::uint64_t, std::uint64_t> place_of_directory(std::size_t end_record) const {
    const std::size_t locator = end_record - std::min(end_record, zip64_locator_size);
    if (end_.compare(locator, 4, "PK\6\7") != 0)
      return {zip_field(end_, end_record + 16, 4), zip_field(end_, end_record + 12, 4)};
    const std::string zip64_end = file_.read(zip_field(end_, locator + 8, 8), zip64_end_size);
    if (!zip64_end.starts_with("PK\6\6")) return {UINT64_MAX, 0};
    return {zip_field(zip64_end, 48, 8), zip_field(zip64_end, 40, 8)};
  }

  bool keep_whole(const ZipRecord& record) {
    const std::string header = file_.read(record.offset, local_header_size);
    if (!header.starts_with(zip_record_mark)) return is_unfilled(record);
    const std::uint64_t header_size =
        local_header_size + zip_field(header, 26, 2) + zip_field(header, 28, 2);
    const std::uint64_t size = std::max(record.size, record.stored_size);
    if (size > room_ || header_size > room_ - size) return false;
    room_ -= header_size + size;
    pieces_.push_back({record.offset, file_.read(record.offset, header_size + record.stored_size)});
    return true;
  }

  bool keep_mark(const ZipRecord& record) {
    return keep_storage_mark(file_, {record.offset, std::string(zip_record_mark)}, pieces_) ||
           is_unfilled(record);
  }

  bool is_unfilled(const ZipRecord& record) {
    if (unfilled_.empty()) unfilled_ = record.name.substr(0, longest_name);
    return is_zeros(file_.read(record.offset, zip_record_mark.size()));
  }

  const ModelFile& file_;
  FilePieces& pieces_;
  bool is_blank_;  // It is a skeleton's file that has only the two marks.
  std::string end_;
  std::uint64_t room_ = 0;
  std::string unfilled_;  // The first record that has zeros for its header.
};

}  // namespace

bool is_cut_archive(const ModelFile& file) {
  return file.read(0, zip_record_mark.size()) == zip_record_mark &&
         !contains(end_of_archive(file), zip_end_mark);
}

void outline_torch_archive(const ModelFile& file, FilePieces& pieces) {
  if (!ArchiveOutline(file, pieces).read()) pieces.clear();
}

}  // namespace archreg
