#include "model/torch_file.hpp"

#include "model/problem.hpp"

namespace archreg {

void outline_torch_file(const ModelFile& file, FilePieces& pieces) {
  if (file.read(0, zip_record_mark.size()) == zip_record_mark) {
    outline_torch_archive(file, pieces);
  } else {
    outline_torch_pickles(file, pieces);
  }
}

bool keep_storage_mark(const ModelFile& file, FilePiece expected, FilePieces& pieces) {
  if (!file.is_elsewhere() && file.read(expected.offset, expected.bytes.size()) != expected.bytes)
    return false;
  pieces.push_back(std::move(expected));
  return true;
}

void throw_unfilled(const ModelFile& file, const std::string& place) {
  throw_incomplete(file.path(),
                   "has zeros where " + place +
                       " should be, as when a file is preallocated and its download stops",
                   "Let its download finish, or download it again.");
}

}  // namespace archreg
