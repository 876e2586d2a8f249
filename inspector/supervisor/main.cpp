// archreg-supervisor: runs the jobs that arrive on its standard input, a socket, one at a time.
// It is a program of its own because a tracer must receive every wait event of its children.

#include <sys/prctl.h>
#include <unistd.h>

#include "inspector/supervisor/supervise.hpp"
#include "inspector/supervisor/tracer.hpp"
#include "support/error.hpp"

namespace archreg {
namespace {

constexpr int parent_socket = STDIN_FILENO;

std::optional<Job> next_job() {
  std::string received;
  while (read_some(parent_socket, received)) {
    // Input may have been on its way to a worker that ended as it waited.
    const auto message = take_message(received);
    if (message && message->kind == MessageKind::job) return unpack_job(message->body);
  }
  return std::nullopt;
}

void serve() {
  // Boost.Process 1.81 lets the descriptors of the parent through.
  closefrom(STDERR_FILENO + 1);
  // Descendants that lose their parent become this process's children, so none can slip away.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const Descriptor signals = watch_signals({SIGTERM, SIGPIPE});
  while (const auto job = next_job()) {
    const auto observation = supervise(*job, parent_socket, signals.get());
    if (!observation) return;
    write_all(parent_socket,
              frame_message(MessageKind::observation, pack_observation(*observation)));
  }
}

}  // namespace
}  // namespace archreg

int main() {
  using namespace archreg;
  try {
    serve();
    return 0;
  } catch (const std::exception& error) {
    write_all(parent_socket, frame_message(MessageKind::trouble, error.what()));
    return 1;
  }
}
