#include "run/port_holder.hpp"

#include <fmt/format.h>

#include "inspector/supervisor/proc.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

// As the links in /proc/PID/fd spell them.
Strings listening_sockets(int port) {
  constexpr std::string_view listening = "0A";
  Strings sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for (const std::string& row : split(read_file(table).value_or(""), "\n")) {
      const Strings cells = split(row, " ");
      if (cells.size() > 9 && cells[1].ends_with(fmt::format(":{:04X}", port)) &&
          cells[3] == listening) {
        sockets.push_back("socket:[" + cells[9] + "]");
      }
    }
  }
  return sockets;
}

}  // namespace

void name_port_holder(Diagnosis& diagnosis) {
  const std::string& address = diagnosis.culprit;
  const auto port = parse_number<int>(address.substr(address.find_last_of(" :") + 1));
  const Strings sockets = port ? listening_sockets(*port) : Strings{};
  if (sockets.empty()) return;
  for (const std::string& name : list_folder("/proc").value_or(Strings{})) {
    const auto pid = parse_number<pid_t>(name);
    if (!pid) continue;
    for (const std::string& number : list_folder(proc::path(*pid, "fd")).value_or(Strings{})) {
      if (!has(sockets, link_target(proc::path(*pid, "fd/" + number)))) continue;
      const std::string holder = fmt::format("{} (pid {})", proc::name(*pid), *pid);
      diagnosis.summary += fmt::format(" {} holds it.", holder);
      diagnosis.remedy = fmt::format("Choose another port, or stop {}.", holder);
      diagnosis.facts.merge(Values{{"holder", proc::name(*pid)}, {"holder_pid", *pid}});
      return;
    }
  }
}

void blame_held_port(Diagnosis& diagnosis, std::string_view last_words, const std::string& port) {
  const auto number = parse_number<int>(port);
  if (!number || !contains(last_words, "binding") || listening_sockets(*number).empty()) return;
  diagnosis.cause = Cause::address_in_use;
  diagnosis.culprit = "port " + port;
  diagnosis.summary = fmt::format("It exits as it binds port {}, which is in use.", port);
  diagnosis.remedy = "Choose another port, or stop the process that holds this one.";
  name_port_holder(diagnosis);
}

}  // namespace archreg
