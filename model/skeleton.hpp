#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/file_pieces.hpp"
#include "model/model.hpp"
#include "model/model_file.hpp"

namespace archreg {

// One file of a skeleton. It is `head`, a hole, and `tail`, to a length of `size`.
struct SkeletonFile {
  // Code keeps its content only if it is trusted. A broken link is a defect, and so is kept. It
  // also stands for a file that cannot be read and, if it has a size, for one that was withheld.
  enum class Kind : std::uint8_t { data, code, broken_link };
  Kind kind = Kind::data;
  std::string path;  // This is relative to the skeleton's root.
  std::uint64_t size = 0;
  std::string head;
  std::string tail;
  FilePieces pieces;  // Of a PyTorch checkpoint. They stand in the place of `head` and `tail`.
};

// A model without its tensor data and its code. Every file keeps its true length and its
// defects, so that an engine picks and judges them as it would the real ones.
struct Skeleton {
  std::string root;   // The real folder, by which messages name the files.
  std::string entry;  // The file to give the engine; empty for the whole folder.
  std::vector<SkeletonFile> files;
};

inline constexpr std::uint64_t largest_skeleton = 1 << 30;
inline constexpr std::size_t most_skeleton_files = 100'000;
inline constexpr std::size_t deepest_subfolder = 2;
// A subfolder with more names than this holds a data set, and no part of the model.
inline constexpr std::size_t most_names_in_subfolder = 1000;

enum class ModelCode { left_out, trusted };

// These two throw UsageError if the folder cannot be read, or the skeleton would be over the limit.
Skeleton skeleton_of(const Model& model, ModelCode code);
Skeleton skeleton_at(const std::string& folder_or_gguf, ModelCode code);

// These three are the rules for one file, for a model that is in no folder. `path` is relative to
// it.
bool belongs_in_skeleton(const std::string& path);
bool is_kept_whole(const std::string& path, std::uint64_t size);  // As far as a name can tell.
SkeletonFile skeleton_file_of(const ModelFile& file, ModelCode code);

// Writes the files into a new folder. Code that was left out becomes an empty file if
// `marks_code`, and is otherwise absent. Throws ScratchError.
void write_skeleton(const Skeleton& skeleton, const std::string& folder, bool marks_code = false);

}  // namespace archreg
