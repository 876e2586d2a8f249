#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace harness {

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;
using Document = nlohmann::json;

Words operator+(Words first, const Words& second);

struct Finished {
  int code = -1;  // 128 + the signal, if one ended it.
  std::string out;
  std::string err;

  Document json() const;  // stdout, which must be one JSON value.
};
std::ostream& operator<<(std::ostream& stream, const Finished& finished);

// A process in a group of its own, whose output is kept. It is killed if the test leaves it
// running.
class Child {
 public:
  Child(const Words& command, const Variables& variables, const std::string& folder);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  void signal(int number) const;
  std::string err() const;  // So far.
  Finished wait();

 private:
  pid_t pid_ = 0;
  int out_;
  int err_;
};

// Polls. False if `condition` still does not hold after a time that only a failure would reach.
bool eventually(const std::function<bool()>& condition, int seconds = 30);

std::string read_whole(const std::string& path);
std::vector<pid_t> children_of(pid_t parent);

}  // namespace harness
