#include "cli/text/progress_line.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/descriptor.hpp"
#include "support/printable.hpp"
#include "support/terminal.hpp"

namespace archreg {
using namespace std::chrono_literals;

ProgressLine::ProgressLine(const Environment& environment)
    : is_interactive_(is_interactive(STDERR_FILENO, environment)) {}

void ProgressLine::show(std::string text) {
  const std::scoped_lock lock(mutex_);
  text_ = std::move(text);
  if (std::exchange(has_begun_, true)) return;
  try {
    painter_ = std::jthread([this](const std::stop_token& stop) { draw(stop); });
  } catch (const std::system_error&) {
    return;  // Short of threads, the work goes on unseen.
  }
}

void ProgressLine::draw(const std::stop_token& stop) {
  constexpr std::string_view erase_line = "\r\x1b[K";
  const auto start = std::chrono::steady_clock::now();
  bool has_drawn = false;
  for (auto pause = is_interactive_ ? 400ms : 2000ms;; pause = is_interactive_ ? 100ms : 5000ms) {
    std::unique_lock lock(mutex_);
    if (stopped_.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) break;
    const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
    const std::string text = fmt::format("archreg: {} ({} s)", printable(text_), seconds);
    lock.unlock();
    winsize window{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    // A line that wraps cannot be erased.
    const int columns = window.ws_col > 1 ? window.ws_col - 1 : 79;
    write_all(STDERR_FILENO,
              is_interactive_ ? fmt::format("{}{:.{}}", erase_line, text, columns) : text + "\n");
    has_drawn = true;
  }
  if (has_drawn && is_interactive_) write_all(STDERR_FILENO, erase_line);
}

}  // namespace archreg
