#include "model/skeleton.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "model/gguf_header.hpp"
#include "model/problem.hpp"
#include "model/readers.hpp"
#include "model/torch_file.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"

namespace archreg {
namespace {

constexpr std::uint64_t largest_small_file = 256 << 20;
constexpr std::size_t telling_bytes = 256;  // These show a pointer, a page or a wrong format.

bool has_extension(const std::string& name, std::initializer_list<std::string_view> extensions) {
  return std::ranges::any_of(extensions, [&](auto extension) { return name.ends_with(extension); });
}

// A header that archreg cannot read is still the engine's to judge, so as much is kept as was read.
std::string gguf_head(const ModelFile& file) {
  GgufHeader header;
  model_from([&](Model&) { read_gguf_header(file, header); });
  return file.read(0, std::max<std::uint64_t>(header.size, header.end == 0 ? telling_bytes : 0));
}

// Only the oldest form of pickle, which is plain text, cannot be told by its first bytes.
bool is_pickle(const ModelFile& file, const std::string& name) {
  return is_weights_name(name) || has_extension(name, {".ckpt", ".pkl", ".pickle", ".joblib"}) ||
         starts_with_any(file.read(0, 4), {"PK\3\4", "\x80\2", "\x80\3", "\x80\4", "\x80\5"});
}

// Engines pass over these. They can be large, and a trainer's arguments can hold a token.
bool is_trainers_state(const std::string& name) {
  return starts_with_any(name,
                         {"optimizer", "scheduler", "scaler", "rng_state", "random_states"}) ||
         contains_any(name, {"args.", "optim_states."});
}

// A pickle that is no checkpoint keeps only the marks by which a whole file is told from a cut one.
// A checkpoint has them too, for versions of archreg that do not know its pieces.
void outline_pickle(const ModelFile& file, const std::string& name, SkeletonFile& kept) {
  if (file.read(0, telling_bytes).starts_with("version https://git-lfs")) {
    kept.head = "version https://git-lfs.github.com/spec/v1\n";
    kept.head.resize(std::min<std::uint64_t>(kept.head.size(), kept.size));
    return;
  }
  const bool is_whole =
      is_weights_name(name) && !is_trainers_state(name)
          ? !model_from([&](Model&) { outline_torch_file(file, kept.pieces); }).problem
          : !is_cut_archive(file);
  if (file.size() < zip_record_mark.size() + zip_end_mark.size()) return;
  kept.head = zip_record_mark;
  if (is_whole) kept.tail = zip_end_mark;
}

// No engine reads notes, data sets, media or other frameworks' weights.
bool is_never_read(const std::string& name) {
  return has_extension(name,
                       {".md",   ".jsonl", ".csv",  ".log",       ".svg", ".ipynb",   ".pdf",
                        ".html", ".png",   ".jpg",  ".jpeg",      ".gif", ".webp",    ".wav",
                        ".mp3",  ".mp4",   ".onnx", ".onnx_data", ".h5",  ".msgpack", ".tflite"});
}

// A trainer's checkpoints are models of their own.
bool is_left_out(const std::string& name, bool is_of_folder) {
  return name.starts_with('.') || has_extension(name, {".pyc", ".so", "__pycache__"}) ||
         (is_of_folder && name.starts_with("checkpoint-"));
}

SkeletonFile read_skeleton_file(const std::string& path, ModelCode code) {
  if (access(path.c_str(), R_OK) != 0) return {.kind = SkeletonFile::Kind::broken_link};
  return skeleton_file_of(ModelFile(path), code);
}

class SkeletonMaker {
 public:
  SkeletonMaker(std::string root, ModelCode code) : skeleton_{std::move(root)}, code_(code) {}

  Skeleton of_folder() {
    const auto names = list_folder(skeleton_.root);
    if (!names) throw UsageError("cannot read " + skeleton_.root + ": " + error_text(errno));
    add_all("", *names, 0);
    return std::move(skeleton_);
  }

  Skeleton of_gguf(const std::string& name) {
    skeleton_.entry = name;
    const auto shard = ShardName::parse(name);
    for (unsigned number = 1; shard && number <= shard->count; ++number) {
      const std::string sibling = shard->sibling(number);
      if (sibling != name && exists(skeleton_.root + "/" + sibling)) add(sibling);
    }
    add(name);
    return std::move(skeleton_);
  }

  // They get the names by which an engine finds them.
  Skeleton of_shards(const Strings& paths) {
    for (const std::string& path : paths)
      add(fmt::format("model-{:05}-of-{:05}.gguf", skeleton_.files.size() + 1, paths.size()), path);
    skeleton_.entry = skeleton_.files.at(0).path;
    return std::move(skeleton_);
  }

 private:
  void add(const std::string& path) { add(path, skeleton_.root + "/" + path); }

  void add(const std::string& path, const std::string& source) {
    SkeletonFile& file = skeleton_.files.emplace_back(read_skeleton_file(source, code_));
    file.path = path;
    bytes_ += file.head.size();
    for (const FilePiece& piece : file.pieces) bytes_ += piece.bytes.size();
    if (bytes_ <= largest_skeleton && skeleton_.files.size() <= most_skeleton_files) return;
    throw UsageError(fmt::format(
        "{} is over the limit of {} files and {} MiB without its weights; give a folder that holds "
        "only the model, or use --depth architecture",
        skeleton_.root, most_skeleton_files, largest_skeleton >> 20));
  }

  void add_all(const std::string& below, const Strings& names, std::size_t depth) {
    for (const std::string& name : names) {
      const std::string path = skeleton_.root + "/" + below + name;
      if (is_left_out(name, is_folder(path))) continue;
      if (is_folder(path) && depth < deepest_subfolder) {
        const Strings inner = list_folder(path).value_or(Strings{});
        if (inner.size() <= most_names_in_subfolder) add_all(below + name + "/", inner, depth + 1);
      } else if (is_regular_file(path) || access(path.c_str(), F_OK) != 0) {
        add(below + name);
      }
    }
  }

  Skeleton skeleton_;
  ModelCode code_;
  std::uint64_t bytes_ = 0;
};

[[noreturn]] void throw_unwritable(const std::string& path, int code) {
  throw ScratchError(
      fmt::format("cannot write {}: {}; set TMPDIR to a folder with room for sparse files", path,
                  error_text(code)));
}

void write_skeleton_file(const SkeletonFile& file, const std::string& path) {
  if (file.kind == SkeletonFile::Kind::broken_link) {
    if (symlink(".absent", path.c_str()) != 0) throw_unwritable(path, errno);
    return;
  }
  const Descriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const auto write_at = [&](std::uint64_t offset, const std::string& bytes) {
    if (lseek(out.get(), static_cast<off_t>(offset), SEEK_SET) < 0 || !write_all(out.get(), bytes))
      throw_unwritable(path, errno);
  };
  if (!out || ftruncate(out.get(), static_cast<off_t>(file.size)) != 0)
    throw_unwritable(path, errno);
  for (const FilePiece& piece : file.pieces) write_at(piece.offset, piece.bytes);
  if (!file.pieces.empty()) return;
  write_at(0, file.head);
  write_at(file.size - file.tail.size(), file.tail);
}

}  // namespace

bool belongs_in_skeleton(const std::string& path) {
  const Strings parts = split(path, "/");
  return parts.size() <= deepest_subfolder + 1 &&
         std::ranges::none_of(parts, [&](const std::string& part) {
           return is_left_out(part, &part != &parts.back());
         });
}

bool is_kept_whole(const std::string& path, std::uint64_t size) {
  const std::string name = lower_case(file_name(path));
  return size <= largest_small_file &&
         (has_extension(name, {".json", ".txt", ".spm", ".model"}) || contains(name, ".model.v"));
}

SkeletonFile skeleton_file_of(const ModelFile& file, ModelCode code) {
  const std::string name = lower_case(file_name(file.path()));
  SkeletonFile kept{.size = file.size()};
  if (is_never_read(name)) return kept;
  // Configs and tokenizers are text, but for SentencePiece's files.
  const auto is_small_text = [&] {
    return file.size() <= largest_small_file &&
           !contains(file.read(0, 4 << 10), std::string(1, '\0'));
  };
  if (name.ends_with(".py")) {
    kept.kind = SkeletonFile::Kind::code;
    if (code == ModelCode::trusted) kept.head = file.read(0, largest_small_file);
    kept.size = kept.head.size();
  } else if (name.ends_with(".safetensors")) {
    kept.head = file.read(0, safetensors_header_end(file).value_or(telling_bytes));
  } else if (name.ends_with(".gguf") || file.read(0, 4) == "GGUF") {
    kept.head = gguf_head(file);
  } else if (is_pickle(file, name)) {
    outline_pickle(file, name, kept);
  } else if (is_kept_whole(name, file.size()) || is_small_text()) {
    kept.head = file.read(0, file.size());
  }
  return kept;
}

Skeleton skeleton_at(const std::string& folder_or_gguf, ModelCode code) {
  if (is_folder(folder_or_gguf)) return SkeletonMaker(folder_or_gguf, code).of_folder();
  return SkeletonMaker(parent_folder(folder_or_gguf), code).of_gguf(file_name(folder_or_gguf));
}

Skeleton skeleton_of(const Model& model, ModelCode code) {
  if (model.shards.size() > 1)
    return SkeletonMaker(parent_folder(model.path), code).of_shards(model.shards);
  if (!model.lone_config) {
    const bool is_whole = model.format == "gguf" || is_folder(model.path);
    return skeleton_at(is_whole ? model.path : parent_folder(model.path), code);
  }
  return {.root = model.path.empty() ? "/model" : parent_folder(model.path),
          .files = {{.path = model.format == "mistral" ? "params.json" : "config.json",
                     .size = model.lone_config->size(),
                     .head = *model.lone_config}}};
}

void write_skeleton(const Skeleton& skeleton, const std::string& folder, bool marks_code) {
  constexpr std::size_t most_pieces = largest_skeleton / (4 << 10);  // Each takes a block.
  std::size_t pieces = 0;
  for (const SkeletonFile& file : skeleton.files) pieces += file.pieces.size();
  if (pieces > most_pieces)
    throw ScratchError(fmt::format("the model's pickles have over {} storages", most_pieces));
  for (const SkeletonFile& file : skeleton.files) {
    if (file.kind == SkeletonFile::Kind::code && file.head.empty() && !marks_code) continue;
    const std::string path = folder + "/" + file.path;
    std::error_code error;
    std::filesystem::create_directories(parent_folder(path), error);
    if (error) throw_unwritable(path, error.value());
    write_skeleton_file(file, path);
  }
}

}  // namespace archreg
