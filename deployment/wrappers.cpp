#include "deployment/wrappers.hpp"

#include <array>

#include "deployment/mounts.hpp"
#include "support/files.hpp"

namespace archreg {
namespace {

struct Wrapper {
  std::string_view program;
  std::string_view subcommand;
  std::string_view options_with_value;
  std::size_t operands = 0;  // Its own, before the command.
};

constexpr std::string_view uv_options =
    "--with --from --python -p --project --extra --group --directory --package --index --index-url "
    "--extra-index-url --torch-backend --prerelease";
constexpr std::string_view conda_options = "-n --name -p --prefix --cwd";

constexpr std::array wrappers{
    Wrapper{"env", "", "-u --unset -C --chdir"},
    Wrapper{"sudo", "", "-u -g -C -h -p --user --group"},
    Wrapper{"exec", "", "-a"},
    Wrapper{"command"},
    Wrapper{"nohup"},
    Wrapper{"setsid"},
    Wrapper{"time", "", "-f -o"},
    Wrapper{"unbuffer"},
    Wrapper{"caffeinate"},
    Wrapper{"nice", "", "-n"},
    Wrapper{"ionice", "", "-c -n"},
    Wrapper{"stdbuf", "", "-i -o -e"},
    Wrapper{"timeout", "", "-s -k --signal --kill-after", 1},
    Wrapper{"taskset", "", "", 1},
    Wrapper{"chrt", "", "", 1},
    Wrapper{"gosu", "", "", 1},
    Wrapper{"numactl", "", "-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave"},
    Wrapper{"tini", "", "-p -e"},
    Wrapper{"dumb-init"},
    Wrapper{"nvidia_entrypoint.sh"},
    Wrapper{"screen", "", "-S -t -c -Logfile"},
    Wrapper{"uvx", "", uv_options},
    Wrapper{"uv", "run", uv_options},
    Wrapper{"conda", "run", conda_options},
    Wrapper{"mamba", "run", conda_options},
    Wrapper{"micromamba", "run", conda_options},
    Wrapper{"poetry", "run"},
    Wrapper{"pixi", "run", "-e --environment"},
};

void apply_option(const std::string& program, const OptionReader& option, Site& site) {
  if (program == "env" && has({"-u", "--unset"}, option.name)) {
    site.variables.erase(option.value);
  } else if (program == "env" && has({"-i", "--ignore-environment"}, option.name)) {
    site.variables.clear();
    site.cluster_names.clear();
  } else if (has({"--chdir", "--directory", "--cwd"}, option.name) ||
             (program == "env" && option.name == "-C")) {
    site.folder = path_from(site.folder, option.value);
  } else if (option.name == "--with" || option.name == "--from") {
    site.installed.push_back(option.value);
  }
}

}  // namespace

bool OptionReader::next() {
  if (at_ >= words_.size() || !words_[at_].starts_with('-') || words_[at_] == "-") return false;
  const std::string& word = words_[at_];
  if (word == "--") return ++at_, false;
  value.clear();
  std::size_t end = std::min(word.find('='), word.size());
  name = word.substr(0, end);
  if (!word.starts_with("--") && (letter_ > 0 || !has(listed_, name))) {
    name = {'-', word[++letter_]};
    end = letter_ + 1;
    if (!takes_value() && end < word.size() && word[end] != '=') return true;
  }
  letter_ = 0;
  ++at_;
  if (end < word.size()) {
    value = word.substr(end + (word[end] == '=' ? 1 : 0));
  } else if (takes_value() && at_ < words_.size()) {
    value = words_[at_++];
  }
  return true;
}

Strings OptionReader::rest() const {
  return {words_.begin() + static_cast<long>(std::min(at_, words_.size())), words_.end()};
}

bool take_wrapper(Strings& words, Site& site) {
  const std::string program = file_name(words[0]);
  const std::string second = words.size() > 1 ? words[1] : "";
  if (program == "archreg" && second == "run" && has(words, "--")) {
    words.erase(words.begin(), std::ranges::find(words, "--") + 1);
    return true;
  }
  const auto* wrapper = std::ranges::find_if(wrappers, [&](const Wrapper& each) {
    return each.program == program && (each.subcommand.empty() || each.subcommand == second);
  });
  if (wrapper == wrappers.end() || (program == "command" && lower_case(second) == "-v"))
    return false;
  OptionReader option(words, wrapper->subcommand.empty() ? 1 : 2, wrapper->options_with_value);
  bool runs_module = false;
  bool keeps_variables = program != "sudo";
  while (!runs_module && option.next()) {
    apply_option(program, option, site);
    runs_module = program == "uv" && has({"-m", "--module"}, option.name);
    keeps_variables = keeps_variables || has({"-E", "--preserve-env"}, option.name);
  }
  if (!keeps_variables)
    std::erase_if(site.variables, [](const auto& entry) { return entry.first != "HOME"; });
  for (std::size_t count = 0; count < wrapper->operands; ++count) option.skip_operand();
  words = option.rest();
  if (runs_module) words.insert(words.begin(), {"python", "-m"});
  while ((program == "env" || program == "sudo") && !words.empty() && contains(words[0], "=")) {
    const std::size_t equals = words[0].find('=');
    site.variables[words[0].substr(0, equals)] = words[0].substr(equals + 1);
    words.erase(words.begin());
  }
  return true;
}

std::optional<std::string> line_for_shell(const Strings& words) {
  const std::string program = file_name(words[0]);
  const std::string second = words.size() > 1 ? words[1] : "";
  if (program == "ssh") {
    OptionReader option(words, 1, "-b -c -D -E -F -i -J -L -l -o -p -R -W");
    while (option.next()) {
    }
    option.skip_operand();
    return join(option.rest(), " ");
  }
  if (program == "su") {
    const auto flag = std::ranges::find(words, "-c");
    return words.end() - flag > 1 ? std::optional(flag[1]) : std::nullopt;
  }
  if (program != "tmux" || !starts_with_any(second, {"new", "split", "send"})) return std::nullopt;
  OptionReader option(words, 2, "-s -t -n -c -e -x -y");
  while (option.next()) {
  }
  Strings rest = option.rest();
  if (second.starts_with("send")) {
    std::ranges::replace_if(rest, [](const auto& key) { return has({"C-m", "Enter"}, key); }, "\n");
    return join(rest, "");
  }
  if (rest.size() > 1) std::ranges::transform(rest, rest.begin(), shell_word);
  return join(rest, " ");
}

}  // namespace archreg
