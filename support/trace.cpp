#include "support/trace.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <vector>

#include "support/json.hpp"

namespace archreg {

// Open spans are always known, so that a trace taken during a hang shows what is hanging.
class Recorder {
 public:
  static Recorder& instance() {
    static auto* const recorder = new Recorder;  // Threads may outlive static destructors.
    return *recorder;
  }

  bool start() {
    const std::scoped_lock lock(mutex_);
    if (began_) return false;
    began_ = Clock::now();
    return true;
  }

  std::optional<std::string> stop() {
    const std::scoped_lock lock(mutex_);
    if (!began_) return std::nullopt;
    for (const TraceSpan* span : open_) append(*span, false);
    began_.reset();
    return fmt::format(
        R"({{"schema":{},"displayTimeUnit":"ms","dropped_events":{},"traceEvents":[{}]}})"
        "\n",
        json_schema, std::exchange(dropped_, 0), std::exchange(events_, {}));
  }

  void open(const TraceSpan& span) {
    const std::scoped_lock lock(mutex_);
    open_.push_back(&span);
  }

  void close(const TraceSpan& span) {
    const std::scoped_lock lock(mutex_);
    std::erase(open_, &span);
    if (!began_) return;
    if (events_.size() < largest_trace) return append(span, true);
    ++dropped_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t largest_trace = 8 << 20;

  void append(const TraceSpan& span, bool is_finished) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    const auto start = std::max(span.start_, *began_);
    fmt::format_to(
        std::back_inserter(events_),
        R"({}{{"ph":"X","cat":"{}","name":{},"ts":{:.1f},"dur":{:.1f},"pid":{},"tid":{},)"
        R"("args":{{"subject":{},"finished":{}}}}})",
        events_.empty() ? "" : ",\n", span.category_, json_text(span.name_),
        Microseconds(start - *began_).count(), Microseconds(Clock::now() - start).count(), getpid(),
        span.thread_, json_text(span.subject_), is_finished);
  }

  std::mutex mutex_;
  std::optional<Clock::time_point> began_;
  std::vector<const TraceSpan*> open_;
  std::string events_;
  std::size_t dropped_ = 0;
};

bool start_trace() { return Recorder::instance().start(); }

std::optional<std::string> stop_trace() { return Recorder::instance().stop(); }

TraceSpan::TraceSpan(const char* category, std::string_view name, std::string_view subject)
    : category_(category),
      name_(name.substr(0, 256)),
      subject_(subject.substr(0, 1024)),
      start_(std::chrono::steady_clock::now()) {
  static thread_local const pid_t this_thread = gettid();
  thread_ = this_thread;
  Recorder::instance().open(*this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): it writes only strings, with bad bytes replaced.
TraceSpan::~TraceSpan() { Recorder::instance().close(*this); }

}  // namespace archreg
