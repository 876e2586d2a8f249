#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace archreg {

// The process's one recording of where its time goes, in Chrome's trace format. Thread-safe.
bool start_trace();                       // False if one is running already.
std::optional<std::string> stop_trace();  // Its JSON, or nothing if none was running.

// Records its own lifetime, or as much of it as a trace was running for.
class TraceSpan {
 public:
  TraceSpan(const char* category, std::string_view name, std::string_view subject = {});
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan();

 private:
  friend class Recorder;

  const char* category_;
  std::string name_;
  std::string subject_;
  int thread_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace archreg
