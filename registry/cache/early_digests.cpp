#include "registry/cache/early_digests.hpp"

#include <unistd.h>

#include <condition_variable>
#include <set>

#include "diagnosis/protocol/memory_map.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// This gives the children of the main thread, which is the one that rehearses.
Strings children_of(const std::string& process) {
  const std::string list = "/proc/" + process + "/task/" + process + "/children";
  return split(read_file(list).value_or(""), " \n");
}

Strings libraries_of_workers() {
  Strings libraries;
  for (const std::string& supervisor : children_of(std::to_string(getpid()))) {
    for (const std::string& worker : children_of(supervisor)) {
      const MemoryMap map(read_file("/proc/" + worker + "/maps").value_or(""));
      std::ranges::move(map.code_files(), std::back_inserter(libraries));
    }
  }
  return libraries;
}

void digest_until(const std::stop_token& stop, InputReader& reader) {
  std::set<std::string> seen;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, std::chrono::milliseconds(250),
                           [&] { return stop.stop_requested(); })) {
    for (const std::string& path : libraries_of_workers()) {
      if (!stop.stop_requested() && seen.insert(path).second) reader.read(path);
    }
  }
}

}  // namespace

// Whatever goes wrong here is met again, and reported, when the inputs are read in earnest.
EarlyDigests::EarlyDigests(InputReader& reader) {
  try {
    thread_ = std::jthread([&reader](const std::stop_token& stop) {
      try {
        digest_until(stop, reader);
      } catch (const std::exception&) {
        return;
      }
    });
  } catch (const std::system_error&) {
    return;
  }
}

}  // namespace archreg
