#include "model/hub/fetch/remote_skeleton.hpp"

#include <fmt/format.h>

#include <set>

#include "model/gguf_choice.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"

namespace archreg {
namespace {

constexpr unsigned most_parallel_reads = 32;

// Keeps the start of a file, which is all that readers want but for the end of a zip archive.
// That has the directory, with the last small records before it.
class RemoteFile {
 public:
  RemoteFile(HubClient& hub, const HubFile& file, const std::string& commit)
      : hub_(hub), file_(file), address_(hub.address_of(file, commit)) {}

  std::string read(std::uint64_t offset, std::size_t count) {
    const std::uint64_t end = offset + count;
    if (end > start_.size()) {
      if (offset > start_.size() && !is_gguf()) return read_beyond_start(offset, count);
      const std::uint64_t wanted = std::min(file_.size, std::max(end, size_worth_having(offset)));
      start_ += hub_.read(file_, {start_.size(), wanted - start_.size()}, address_);
    }
    return start_.substr(offset, count);
  }

 private:
  std::string read_beyond_start(std::uint64_t offset, std::size_t count) {
    constexpr std::uint64_t margin = 48 << 10;
    const std::uint64_t end_start = file_.size - end_.size();
    if (offset + count + margin < end_start) return hub_.read(file_, {offset, count}, address_);
    if (offset < end_start) {
      const std::uint64_t from = offset - std::min(offset, margin);
      end_.insert(0, hub_.read(file_, {from, end_start - from}, address_));
    }
    return end_.substr(offset - (file_.size - end_.size()), count);
  }

  bool is_gguf() const { return is_gguf_name(file_.path) || start_.starts_with("GGUF"); }

  // A GGUF does not state the length of its header, which is a few KiB in a later shard and several
  // MiB with a tokenizer. Each step costs a round trip, and the last one reads too far.
  std::uint64_t size_worth_having(std::uint64_t offset) const {
    constexpr std::uint64_t mebibyte = 1 << 20;
    if (is_kept_whole(file_.path, file_.size)) return file_.size;
    if (!is_gguf()) return 16 << 10;
    if (offset == 0 || start_.empty()) return 68 << 10;
    return start_.size() < mebibyte ? 2 * mebibyte
                                    : start_.size() + std::max(3 * mebibyte, start_.size() / 4);
  }

  HubClient& hub_;
  const HubFile& file_;
  HubClient::FileAddress address_;
  std::string start_;
  std::string end_;
};

std::vector<HubFile> files_of_model(std::vector<HubFile> files, const HubReference& reference,
                                    const FileChoice& choice) {
  std::map<std::string, std::size_t> names_in_folder;
  for (const HubFile& file : files) ++names_in_folder[parent_folder(file.path)];
  std::erase_if(files, [&](const HubFile& file) {
    return !belongs_in_skeleton(file.path) ||
           (contains(file.path, "/") &&
            names_in_folder[parent_folder(file.path)] > most_names_in_subfolder);
  });
  Strings paths;
  for (const HubFile& file : files) paths.push_back(file.path);
  const Strings taken =
      chosen_files(paths, reference.quant, choice,
                   choice.part == FileChoice::Part::any ? reference.root() : reference.repository);
  const std::set<std::string> chosen(taken.begin(), taken.end());
  std::erase_if(files, [&](const HubFile& file) { return !chosen.contains(file.path); });
  return files;
}

}  // namespace

Skeleton fetch_skeleton(HubClient& hub, const HubReference& reference, const FileChoice& choice,
                        const std::string& commit, ModelCode code,
                        const std::function<void(const std::string&)>& on_progress) {
  const std::vector<HubFile> files = files_of_model(hub.files(commit), reference, choice);
  Skeleton skeleton;
  skeleton.files.resize(files.size());
  std::atomic<std::size_t> done = 0;
  for_each_in_parallel(files.size(), most_parallel_reads, [&](std::size_t index) {
    const HubFile& file = files[index];
    RemoteFile remote(hub, file, commit);
    const auto source = [&](std::uint64_t offset, std::size_t count) {
      return remote.read(offset, count);
    };
    skeleton.files[index] = skeleton_file_of(ModelFile(file.path, file.size, source), code);
    skeleton.files[index].path = file.path;
    on_progress(fmt::format("{} of {} files", ++done, files.size()));
  });
  return skeleton;
}

}  // namespace archreg
