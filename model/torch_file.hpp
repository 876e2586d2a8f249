#pragma once

// The files that torch.save writes. Nothing is unpickled, and no value of a tensor is kept.

#include "model/file_pieces.hpp"
#include "model/model_file.hpp"

namespace archreg {

// Adds what PyTorch's loader reads to learn the tensors' names, shapes and types. It adds nothing
// if that is over the limits, or laid out in a way that archreg does not know.
//
// Throws ModelProblem if the file is broken. The loader then fails on the pieces too.
void outline_torch_file(const ModelFile& file, FilePieces& pieces);

// These two do so for the zip archive, and for the row of pickles that came before PyTorch 1.6.
void outline_torch_archive(const ModelFile& file, FilePieces& pieces);
void outline_torch_pickles(const ModelFile& file, FilePieces& pieces);

// A skeleton's file with no pieces starts with the first and, if it was whole, ends with the
// second.
inline constexpr std::string_view zip_record_mark = "PK\3\4";
inline constexpr std::string_view zip_end_mark = "PK\5\6";

// Whether it starts as a zip archive, and does not end as one.
bool is_cut_archive(const ModelFile& file);

// Keeps the few bytes that stand before a storage's values, and says whether they are `expected`.
// A file that is elsewhere is taken at its word, since each would cost a request.
bool keep_storage_mark(const ModelFile& file, FilePiece expected, FilePieces& pieces);

[[noreturn]] void throw_unfilled(const ModelFile& file, const std::string& place);

}  // namespace archreg
