#pragma once

#include <list>
#include <map>
#include <optional>

#include "config/manifest.hpp"
#include "diagnosis/log/failure_words.hpp"
#include "diagnosis/log/phrase_finder.hpp"
#include "diagnosis/log/traceback.hpp"
#include "support/secrets.hpp"

namespace archreg {

// Something that went wrong in one process: a traceback, or a passage of alarming lines.
struct LoggedFailure {
  std::string source;
  std::optional<Traceback> traceback;
  std::vector<LogLine> lines;        // A passage's, with the few that came just before it.
  std::size_t first_alarm = 0;       // In `lines`.
  Wording wording = Wording::alarm;  // A passage's strongest.

  // The ordinary output of its own source after it, and of all sources since the failure before.
  int progress_after = 0;
  int progress_before = 0;

  // Nothing shows whether it came before or after a line of the present stream.
  bool is_of_earlier_stream = false;
  bool is_followed_by_request = false;
  bool follows_stop = false;  // The engine had been told to stop.
};

// Reads a log of any length in bounded memory, and keeps the failures that came after the last
// word that the engine was ready.
class LogReader {
 public:
  // Output of this weight after a failure shows that the process went on.
  static constexpr int going_on = 12;

  LogReader(const Manifests& adapters, const Secrets& secrets);

  void read(std::string_view bytes);
  void end_stream();  // Lines that are read after this are counted from 1 again.

  const Secrets& secrets() const { return secrets_; }
  const std::list<LoggedFailure>& failures() const { return failures_; }
  const std::string& opening() const { return opening_; }  // The first lines, without prefixes.

 private:
  void read_raw_line(std::string_view raw);
  void take(LogLine line);
  bool continues_traceback(const LogLine& line);
  void take_alarm(const LogLine& line, Wording wording);
  void note_progress(const LogLine& line, Wording wording);
  LoggedFailure& add_failure(const LogLine& line);
  std::vector<LogLine> lines_before(const LogLine& line) const;

  const Secrets& secrets_;
  PhraseFinder ready_;
  PhraseFinder stopping_;
  PhraseFinder telling_;

  std::string buffer_;          // The last few lines, and the start of the next.
  std::size_t line_start_ = 0;  // In `buffer_`.
  std::size_t hidden_bytes_ = 0;
  std::uint64_t line_number_ = 1;
  std::uint64_t last_alarm_line_ = 0;
  std::uint64_t attentive_until_ = 0;  // Up to this line, even ordinary lines are looked at.
  int progress_ = 0;
  bool is_stopping_ = false;

  std::list<LoggedFailure> failures_;
  std::map<std::string, LoggedFailure*> watches_;  // Each source's latest failure.
  std::map<std::string, LoggedFailure*> open_tracebacks_;
  std::string opening_;
};

}  // namespace archreg
