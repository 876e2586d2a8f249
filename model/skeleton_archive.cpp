#include "model/skeleton_archive.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <set>

#include "model/model_file.hpp"
#include "model/model_parts.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/packing.hpp"

namespace archreg {

ARCHREG_PACKED(FilePiece, Field{1, it.offset}, Field{2, it.bytes})
ARCHREG_PACKED(SkeletonFile, Field{1, it.kind}, Field{2, it.path}, Field{3, it.size},
               Field{4, it.head}, Field{5, it.tail}, Field{6, it.pieces})
ARCHREG_PACKED(Skeleton, Field{1, it.entry}, Field{2, it.files})

namespace {

constexpr std::string_view archive_magic = "archreg-skeleton ";
constexpr std::string_view archive_version = "1";
constexpr std::uint64_t largest_sparse_file = 1ULL << 43;

bool has_sound_pieces(const SkeletonFile& file) {
  return std::ranges::all_of(file.pieces, [&](const FilePiece& piece) {
    return piece.offset <= file.size && piece.bytes.size() <= file.size - piece.offset;
  });
}

// An archive is as untrusted as a model, and must not bring in what a skeleton leaves out.
bool is_sound(const Skeleton& skeleton) {
  std::set<std::string> paths;
  for (const SkeletonFile& file : skeleton.files) {
    const std::string name = lower_case(file.path);
    const bool is_code = file.kind == SkeletonFile::Kind::code;
    if (!is_plain_path(file.path) || contains("/" + file.path, "/.") ||
        !paths.insert(file.path).second || file.kind > SkeletonFile::Kind::broken_link ||
        file.size > largest_sparse_file || file.head.size() + file.tail.size() > file.size ||
        !has_sound_pieces(file) || (is_code && file.size != 0) ||
        (!is_code && file.size != 0 &&
         (name.ends_with(".py") || name.ends_with(".pyc") || name.ends_with(".so")))) {
      return false;
    }
  }
  const auto is_also_folder = [&](const std::string& path) {
    const auto next = paths.lower_bound(path + "/");
    return next != paths.end() && next->starts_with(path + "/");
  };
  return !paths.empty() && paths.size() <= most_skeleton_files &&
         std::ranges::none_of(paths, is_also_folder) &&
         (skeleton.entry.empty() || paths.contains(skeleton.entry));
}

}  // namespace

std::string pack_skeleton(const Skeleton& skeleton) { return pack(skeleton); }

std::optional<Skeleton> unpack_skeleton(std::string_view bytes) {
  auto skeleton = unpack<Skeleton>(bytes);
  if (skeleton && !std::ranges::all_of(skeleton->files, is_plain_path, &SkeletonFile::path))
    return std::nullopt;
  return skeleton;
}

bool is_plain_path(const std::string& path) {
  const Strings parts = split(path, "/", EmptyPieces::keep);
  return !path.empty() && path.size() < 2048 && !contains(path, std::string(1, '\0')) &&
         std::ranges::none_of(
             parts,
             [](const std::string& part) {
               return has({"", ".", ".."}, part) || part.size() > 255;
             });
}

std::string archive_of(Skeleton skeleton, int effort) {
  keep_only_the_model(skeleton);
  const std::string packed = pack(skeleton);
  uLongf size = compressBound(packed.size());
  std::string compressed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(compressed.data()), &size,
                reinterpret_cast<const Bytef*>(packed.data()), packed.size(), effort) != Z_OK) {
    throw Error("cannot compress the skeleton");
  }
  compressed.resize(size);
  return fmt::format("{}{} {}\n{}", archive_magic, archive_version, packed.size(), compressed);
}

bool starts_as_archive(std::string_view bytes) { return bytes.starts_with(archive_magic); }

bool is_skeleton_archive(const std::string& path) {
  return is_regular_file(path) && starts_as_archive(ModelFile(path).read(0, archive_magic.size()));
}

Skeleton skeleton_from_archive(std::string_view bytes, const std::string& path,
                               std::uint64_t limit) {
  const std::size_t line_end = bytes.substr(0, 64).find('\n');
  const Strings words = split(bytes.substr(0, line_end == std::string::npos ? 0 : line_end), " ");
  if (words.size() == 3 && words[1] != archive_version) {
    throw UsageError(path + " is a skeleton of a later format; update archreg");
  }
  uLongf size = words.size() == 3 ? parse_number<uLongf>(words[2]).value_or(0) : 0;
  if (size > limit && size <= 1032 * bytes.size()) {
    throw UsageError(fmt::format("{} unpacks to more than the limit of {} MiB", path, limit >> 20));
  }
  // zlib cannot expand by more than 1032 times, so a false size is refused before it is allocated.
  std::optional<Skeleton> skeleton;
  if (size > 0 && size <= 1032 * bytes.size()) {
    std::string packed(size, '\0');
    bytes.remove_prefix(line_end + 1);
    if (uncompress(reinterpret_cast<Bytef*>(packed.data()), &size,
                   reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == Z_OK) {
      skeleton = unpack<Skeleton>(packed);
    }
  }
  if (!skeleton || !is_sound(*skeleton)) {
    throw UsageError(path + " is a damaged skeleton; save it again, and copy it as binary data");
  }
  skeleton->root = path;
  return std::move(*skeleton);
}

}  // namespace archreg
