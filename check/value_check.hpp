// `--depth values`: chooses the files that a launch loads, and has them read while it is rehearsed.
#pragma once

#include <future>

#include "check/named_paths.hpp"
#include "inspector/rehearsal.hpp"
#include "model/candidate.hpp"
#include "model/values/value_story.hpp"

namespace archreg {

// Nothing that it finds is stored: a value can change while its file keeps its size and times.
class ValueCheck {
 public:
  using ShowProgress = std::function<void(const std::string& text)>;

  // Begins to read, in the background, the files that an engine is likely to load.
  ValueCheck(const std::vector<Candidate>& candidates, const Strings& arguments,
             const NamedPaths& named, ShowProgress show);
  ~ValueCheck() { progress_.must_stop = true; }

  // Waits for the reading. A `rehearsal` corrects the choice of files by those that its engine
  // opened.
  ValueReport report(const Model& model, const Rehearsal* rehearsal);

 private:
  void begin_reading(const Strings& paths);
  void finish_reading();

  ShowProgress show_;
  std::map<std::string, Strings> likely_files_;  // By the path of a model.
  std::vector<Strings> companions_;              // The files of each adapter, draft or projector.
  std::map<std::string, FileValues> read_;
  std::uint64_t bytes_to_read_ = 0;
  ScanProgress progress_;
  std::future<std::vector<FileValues>> reading_;  // It is last, since it uses the others.
};

}  // namespace archreg
