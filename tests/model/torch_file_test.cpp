#include "model/torch_file.hpp"

#include "model/problem.hpp"
#include "model/skeleton_archive.hpp"
#include "support/files.hpp"
#include "support/scratch_folder.hpp"
#include "tests/fuzz/torch_samples.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

class TorchFile : public Sandbox {
 protected:
  // The file as an engine sees it, after the skeleton was saved and opened.
  std::string through_skeleton(const std::string& bytes, const std::string& name = "model.bin") {
    const std::string folder = std::to_string(++count_);
    write(folder + "/" + name, bytes);
    const std::string saved = archive_of(skeleton_at(path(folder), ModelCode::left_out));
    write_skeleton(skeleton_from_archive(saved, "saved"), path(folder + "-seen"));
    return read_file(path(folder + "-seen/" + name)).value();
  }

  std::string problem_of(const std::string& bytes) {
    write("lone.bin", bytes);
    return problem_of_weights_file(path("lone.bin")).value_or(Diagnosis{}).summary;
  }

  const std::string values = std::string(4000, 'v');
  const std::string archive = samples::torch_archive(values, /*is_zip64=*/false);
  const std::string pickles = samples::torch_pickles(values);

 private:
  int count_ = 0;
};

TEST_F(TorchFile, ASkeletonKeepsThePickleAndNoValue) {
  for (const std::string& whole : {archive, samples::torch_archive(values, /*is_zip64=*/true)}) {
    const std::string seen = through_skeleton(whole);
    EXPECT_EQ(seen.size(), whole.size());
    EXPECT_TRUE(contains(seen, "m/data.pklthe pickle") && contains(seen, "m/version3\n"));
    EXPECT_FALSE(contains(seen, "vv"));
    EXPECT_EQ(problem_of(seen), "");
    EXPECT_EQ(through_skeleton(seen), seen);
  }
  EXPECT_EQ(through_skeleton(pickles), replace_all(pickles, values, std::string(4000, '\0')));
}

TEST_F(TorchFile, ABrokenFileIsNamedAsSuchInItsSkeletonToo) {
  const auto zeroed = [](std::string bytes, std::size_t from, std::size_t count = 1 << 20) {
    count = std::min(count, bytes.size() - from);
    return bytes.replace(from, count, count, '\0');
  };
  const std::vector<std::pair<std::string, std::string>> rows{
      {archive.substr(0, 5000), "is truncated"},
      {archive.substr(0, archive.size() - 3), "is truncated"},
      {zeroed(archive, 3000), "zeros where its archive's end record should be"},
      {zeroed(archive, 3000, 2000), "zeros where its record data/1 should be"},
      {pickles.substr(0, 50), "is truncated"},
      {pickles.substr(0, 5000), "of at least " + std::to_string(pickles.size())},
      {zeroed(pickles, 3000), "preallocated"},
      {zeroed(pickles, 40), "preallocated"},
      {zeroed(pickles, 0), "starts with zeros"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:1\n", "Git LFS pointer"},
      {"<!DOCTYPE html><html>", "HTML page"}};
  for (const auto& [bytes, words] : rows) {
    EXPECT_THAT(problem_of(bytes), testing::HasSubstr(words));
    EXPECT_THAT(problem_of(through_skeleton(bytes)), testing::HasSubstr(words));
  }
}

TEST_F(TorchFile, WhatIsNoCheckpointOrOverTheLimitKeepsOnlyTwoMarks) {
  const std::string large = samples::torch_archive(values, false, std::string(5 << 20, 'p'));
  for (const auto& [bytes, name] :
       {std::pair{archive, "training_args.bin"}, std::pair{archive, "optimizer.pt"},
        std::pair{pickles, "data.pkl"}, std::pair{large, "pytorch_model.bin"}}) {
    const std::string marks = "PK\3\4" + std::string(bytes.size() - 8, '\0') + "PK\5\6";
    EXPECT_TRUE(through_skeleton(bytes, name) == marks) << name;
    // A skeleton that an earlier version saved has every pickle in this form.
    EXPECT_EQ(problem_of(marks), "");
    EXPECT_TRUE(through_skeleton(marks) == marks);
  }
}

TEST_F(TorchFile, APlainPickleEndsBeforeItsFirstCall) {
  EXPECT_EQ(through_skeleton("\x80\2cm\nf\n)R."), "\x80\2cm\nf\n" + std::string(3, '\0'));
}

TEST_F(TorchFile, PiecesCannotFillTheScratchFolder) {
  const Skeleton skeleton{.files = {{.path = "a.bin", .size = 8, .pieces = FilePieces(300'000)}}};
  EXPECT_THROW(write_skeleton(skeleton, path("seen")), ScratchError);
}

TEST_F(TorchFile, AnArchiveWithAPieceBeyondItsFileIsRefused) {
  const Skeleton skeleton{.files = {{.path = "a.bin", .size = 8, .pieces = {{7, "ab"}}}}};
  EXPECT_THROW(skeleton_from_archive(archive_of(skeleton), "saved"), UsageError);
}

}  // namespace
}  // namespace archreg
