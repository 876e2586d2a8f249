#include "diagnosis/log/log_reader.hpp"

namespace archreg {
namespace {

constexpr std::size_t longest_raw_line = 256 << 10;
constexpr std::size_t longest_line = 1000;
constexpr std::size_t opening_lines = 200;
constexpr std::size_t context_lines = 3;
constexpr std::size_t context_bytes = 2 << 10;
constexpr std::size_t most_passage_lines = 40;
constexpr std::size_t most_failures = 96;  // The first third and the latest are kept.
constexpr std::uint64_t watched_lines = 400;
constexpr int passage_gap = 3;

Strings phrases_of(const Manifests& adapters, Strings LaunchSyntax::* kind, Strings phrases = {}) {
  for (const auto& adapter : adapters) {
    for (const std::string& phrase : adapter->launch.*kind) add_once(phrases, phrase);
  }
  return phrases;
}

// A logger's traceback and Python's own may be written to two streams at once.
std::string stream_of(const LogLine& line) {
  return line.source + static_cast<char>('0' + static_cast<int>(line.level));
}

// A progress bar ends with no line break, so another process's line may follow it directly.
std::string_view from_last_writer(std::string_view raw) {
  const std::size_t bar = raw.rfind("/s]");
  const std::size_t end = std::min(bar, raw.rfind("s/it]"));
  if (end == std::string_view::npos) return raw;
  const std::string_view rest = raw.substr(raw.find(']', end) + 1);
  return contains(rest, "pid=") || rest.starts_with('[') ? rest : raw;
}

}  // namespace

LogReader::LogReader(const Manifests& adapters, const Secrets& secrets)
    : secrets_(secrets),
      ready_(phrases_of(adapters, &LaunchSyntax::ready)),
      stopping_(phrases_of(adapters, &LaunchSyntax::stopping)),
      telling_(phrases_of(adapters, &LaunchSyntax::ready,
                          phrases_of(adapters, &LaunchSyntax::stopping, alarming_phrases()))) {}

void LogReader::read(std::string_view bytes) {
  std::size_t searched = buffer_.size();
  buffer_ += bytes;
  const std::string_view all = buffer_;
  for (auto end = all.find('\n', searched); end != std::string::npos;
       end = all.find('\n', end + 1)) {
    read_raw_line(all.substr(line_start_, end - line_start_));
    line_start_ = end + 1;
    ++line_number_;
  }
  if (all.size() - line_start_ > longest_raw_line) {
    // It is read in parts. One that a carriage return does not end may end inside a secret.
    const std::size_t end = all.rfind('\r');
    const bool has_return = end != std::string::npos && end + longest_secret > all.size();
    read_raw_line(all.substr(line_start_, has_return ? end - line_start_ : all.size()));
    line_start_ = has_return ? end + 1 : all.size();
    if (!has_return) hidden_bytes_ = longest_secret;
  }
  const std::size_t dropped = line_start_ - std::min(line_start_, context_bytes);
  buffer_.erase(0, dropped);
  line_start_ -= dropped;
}

void LogReader::end_stream() {
  read("\n");
  buffer_.clear();
  watches_.clear();
  open_tracebacks_.clear();
  for (LoggedFailure& failure : failures_) failure.is_of_earlier_stream = true;
  line_start_ = last_alarm_line_ = attentive_until_ = 0;
  line_number_ = 1;
}

void LogReader::read_raw_line(std::string_view raw) {
  raw.remove_prefix(std::min(raw.size(), std::exchange(hidden_bytes_, 0)));
  const bool is_wanted = line_number_ <= std::max<std::uint64_t>(attentive_until_, opening_lines);
  const bool is_glog_error =
      raw.size() > 5 && (raw[0] == 'E' || raw[0] == 'F') && std::isdigit(raw[1] & 0xff) != 0;
  if (!is_wanted && !is_glog_error && !telling_.is_in(raw)) {
    progress_ = going_on + 1;
    return;
  }
  while (raw.ends_with('\r')) raw.remove_suffix(1);
  const LogLine whole = parse_log_line(from_last_writer(raw), line_number_);
  if (whole.text.find_first_of("\r\n") == std::string::npos) return take(whole);
  for (const std::string& part : split(whole.text, "\r\n")) {
    LogLine line = parse_log_line(from_last_writer(part), line_number_);
    if (line.source.empty()) line.source = whole.source;
    if (line.level == Level::none && !contains(whole.text, "\r")) line.level = whole.level;
    take(std::move(line));
  }
}

void LogReader::take(LogLine line) {
  if (line.text.size() > longest_line) {
    line.text.resize(std::min(line.text.size(), longest_line + 4 * longest_secret));
    line.text = secrets_.masked_start(std::move(line.text), longest_line);
  }
  if (line.number <= opening_lines && opening_.size() < opening_lines * longest_line) {
    opening_.append(line.text).push_back('\n');
  }
  const bool is_quoted_code = line.level == Level::none && line.text.starts_with("    ");
  if (!is_quoted_code && ready_.is_in(line.text)) {
    failures_.remove_if([](const LoggedFailure& each) { return !each.is_of_earlier_stream; });
    watches_.clear();
    open_tracebacks_.clear();
    is_stopping_ = false;
    return;
  }
  if (!is_quoted_code && stopping_.is_in(line.text)) is_stopping_ = true;
  if (continues_traceback(line)) return;
  const Wording wording = wording_of(line);
  if (Traceback::starts_at(line)) {
    LoggedFailure& failure = add_failure(line);
    failure.traceback.emplace().take(line);
    // Python says "Exception ignored in" on the line before.
    failure.lines = lines_before(line);
    open_tracebacks_[stream_of(line)] = &failure;
    last_alarm_line_ = line.number;
  } else if (wording == Wording::alarm || wording == Wording::error || wording == Wording::death) {
    take_alarm(line, wording);
  } else {
    note_progress(line, wording);
  }
}

bool LogReader::continues_traceback(const LogLine& line) {
  if (open_tracebacks_.empty()) return false;
  const auto open = open_tracebacks_.find(stream_of(line));
  if (open == open_tracebacks_.end()) return false;
  Traceback& traceback = *open->second->traceback;
  const bool was_complete = traceback.is_complete();
  if (line.number <= attentive_until_ && traceback.take(line)) {
    // Nothing tells a message's further lines from the program's next output.
    if (was_complete && line.level == Level::none && wording_of(line) == Wording::ordinary) {
      ++open->second->progress_after;
    } else if (!traceback.is_complete()) {
      open->second->progress_after = 0;
    }
    attentive_until_ = line.number + watched_lines;
    last_alarm_line_ = line.number;
    return true;
  }
  const bool is_abandoned =
      line.number > attentive_until_ || open->second->progress_after >= going_on;
  if (!traceback.takes_more() || is_abandoned) open_tracebacks_.erase(open);
  return false;
}

void LogReader::take_alarm(const LogLine& line, Wording wording) {
  const auto watch = watches_.find(line.source);
  LoggedFailure* passage = watch != watches_.end() ? watch->second : nullptr;
  const bool continues = passage != nullptr && !passage->traceback &&
                         passage->progress_after <= passage_gap &&
                         line.number <= attentive_until_ &&
                         (passage->wording == Wording::death) == (wording == Wording::death);
  if (!continues) passage = &add_failure(line);
  std::vector<LogLine>& lines = passage->lines;
  if (wording != Wording::death) {
    std::ranges::move(lines_before(line), std::back_inserter(lines));
  }
  if (!continues) passage->first_alarm = lines.size();
  lines.push_back(line);
  while (lines.size() > most_passage_lines) lines.erase(lines.end() - most_passage_lines / 4);
  passage->wording = std::max(passage->wording, wording);
  passage->progress_after = progress_ = 0;
  attentive_until_ = line.number + watched_lines;
  last_alarm_line_ = line.number;
}

void LogReader::note_progress(const LogLine& line, Wording wording) {
  if (wording == Wording::aside) return;
  const int weight = line.level == Level::information ? 3 : 1;
  progress_ = std::min(progress_ + weight, going_on + 1);
  if (wording == Wording::serving) {
    for (LoggedFailure& failure : failures_) {
      failure.is_followed_by_request = true;
      if (failure.source == line.source) failure.progress_after = going_on;
    }
  } else if (const auto watch = watches_.find(line.source); watch != watches_.end()) {
    watch->second->progress_after += weight;
  }
}

LoggedFailure& LogReader::add_failure(const LogLine& line) {
  if (failures_.size() == most_failures) {
    const auto dropped = std::next(failures_.begin(), most_failures / 3);
    const auto is_dropped = [&](const auto& entry) { return entry.second == &*dropped; };
    std::erase_if(watches_, is_dropped);
    std::erase_if(open_tracebacks_, is_dropped);
    std::next(dropped)->progress_before += dropped->progress_before;
    failures_.erase(dropped);
  }
  LoggedFailure& failure =
      failures_.emplace_back(LoggedFailure{.source = line.source,
                                           .progress_before = std::exchange(progress_, 0),
                                           .follows_stop = is_stopping_});
  watches_[line.source] = &failure;
  attentive_until_ = line.number + watched_lines;
  return failure;
}

// A reason is often given in plain words, just before the line that says "failed".
std::vector<LogLine> LogReader::lines_before(const LogLine& line) const {
  std::vector<LogLine> lines;
  std::string_view earlier = std::string_view(buffer_).substr(0, line_start_);
  for (std::uint64_t number = line.number - 1;
       number > last_alarm_line_ && line.number - number <= context_lines && earlier.size() > 1;
       --number) {
    earlier.remove_suffix(1);
    const std::size_t start = earlier.rfind('\n') + 1;
    if ((start == 0 && number > 1) || earlier.size() - start > longest_line) break;
    LogLine before = parse_log_line(earlier.substr(start), number);
    before.text.erase(before.text.find_last_not_of('\r') + 1);
    earlier = earlier.substr(0, start);
    const bool is_ignored = before.text.starts_with("Exception ignored");
    if (before.source == line.source && before.level == Level::none &&
        (is_ignored || wording_of(before) == Wording::ordinary)) {
      lines.insert(lines.begin(), std::move(before));
    }
  }
  return lines;
}

}  // namespace archreg
