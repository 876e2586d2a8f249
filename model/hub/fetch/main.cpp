// archreg-fetch REPOSITORY REVISION FOLDER QUANT CACHE refresh|reuse trusted|untrusted PATIENCE
// CHOICE... The only part of archreg that goes online. model/hub/fetcher.hpp says what it writes.

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "diagnosis/protocol/record.hpp"
#include "hashing/store.hpp"
#include "model/hub/fetch/remote_skeleton.hpp"
#include "model/hub/fetcher.hpp"
#include "model/skeleton_archive.hpp"
#include "support/secrets.hpp"

namespace archreg {
namespace {

void tell_progress(const std::string& text) {
  write_all(STDERR_FILENO, std::string(fetch_progress_mark) + text + "\n");
}

// Where no terminal shows progress, a long wait would pass for a hang. Many requests wait at once.
void tell_wait(std::int64_t seconds, const std::string& reason) {
  constexpr std::int64_t longest_silent_wait = 10;
  static std::atomic<std::int64_t> told_until = 0;
  const std::string text = fmt::format("waiting {} s, {}", seconds, reason);
  tell_progress(text);
  const std::int64_t now = std::time(nullptr);
  if (seconds > longest_silent_wait && told_until.exchange(now + seconds - 2) <= now)
    write_all(STDERR_FILENO,
              fmt::format("{}{}; --hub-patience sets a limit\n", fetch_notice_mark, text));
}

class Fetch {
 public:
  Fetch(const Strings& arguments, const HubAccount& account, const Environment& environment,
        Strings& secrets)
      : account_(account),
        environment_(environment),
        secrets_(secrets),
        reference_{arguments.at(0), arguments.at(1), arguments.at(2), arguments.at(3)},
        store_(arguments.at(4)),
        reuses_(arguments.at(5) == "reuse" || account.is_offline),
        code_(arguments.at(6) == "trusted" ? ModelCode::trusted : ModelCode::left_out),
        patience_(std::stod(arguments.at(7))),
        choice_(FileChoice::from_words({arguments.begin() + 8, arguments.end()})) {}

  std::string run() {
    const std::string commit = find_commit();
    const std::string key =
        key_of({commit, reference_.folder, reference_.quant, record_text(choice_.words())});
    // The cache holds no code.
    const bool is_cached = code_ == ModelCode::left_out;
    auto packed = reuses_ && is_cached ? store_.load_download(key) : std::nullopt;
    if (!packed) {
      packed =
          pack_skeleton(fetch_skeleton(hub(), reference_, choice_, commit, code_, tell_progress));
      if (is_cached) keep(key, *packed);
    }
    return commit + "\n" + *packed;
  }

 private:
  std::string key_of(Strings parts) const {
    parts.insert(parts.begin(),
                 {ARCHREG_VERSION, origin_of(account_.endpoint), reference_.repository});
    return record_text(parts);
  }

  // A branch may have moved, so what it was is believed only offline.
  std::string find_commit() {
    if (is_commit(reference_.revision)) return reference_.revision;
    const std::string key = key_of({reference_.revision});
    const auto known = store_.load_download(key);
    if (known && account_.is_offline) return *known;
    std::string commit = hub().commit();
    if (commit != known) keep(key, commit);
    return commit;
  }

  HubClient& hub() {
    if (account_.is_offline) {
      throw UsageError(
          fmt::format("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, and archreg has not kept {}; "
                      "unset it, or {}",
                      reference_.text(),
                      choice_.part == FileChoice::Part::any
                          ? "leave out hf:// to check a model that was downloaded"
                          : "download it"));
    }
    if (hub_) return *hub_;
    HttpClient& http = http_.emplace(account_);
    return hub_.emplace(account_, http, find_hub_token(account_, environment_, http, secrets_),
                        reference_, patience_, tell_wait);
  }

  void keep(const std::string& key, const std::string& bytes) const {
    try {
      store_.save_download(key, bytes);
    } catch (const Error&) {
      return;  // The check warns when it finds that it cannot cache its answer either.
    }
  }

  const HubAccount& account_;
  const Environment& environment_;
  Strings& secrets_;
  HubReference reference_;
  Store store_;
  bool reuses_;
  ModelCode code_;
  double patience_;
  FileChoice choice_;
  std::optional<HttpClient> http_;
  std::optional<HubClient> hub_;
};

void end_with_parent() {
  std::thread([] {
    std::string nothing;
    read_some(STDIN_FILENO, nothing);
    _exit(1);
  }).detach();
}

// Python also reads this variable in upper case, and libcurl does not.
void take_proxy_as_python_does(const Environment& environment) {
  if (const auto proxy = environment.find("HTTP_PROXY")) setenv("http_proxy", proxy->c_str(), 0);
}

int fetch_and_report(const Strings& arguments) {
  Environment environment = Environment::of_user();
  Strings tokens;
  const auto give_up = [&](const std::exception& error, int code) {
    std::string message = Secrets(environment).masked(error.what());
    for (const std::string& token : tokens)
      message = replace_all(std::move(message), token, "[masked]");
    write_all(STDERR_FILENO, replace_all(message.substr(0, 4000), "\n", " ") + "\n");
    return code;
  };
  try {
    take_proxy_as_python_does(environment);
    end_with_parent();
    const HubAccount account(environment);
    if (!write_all(STDOUT_FILENO, Fetch(arguments, account, environment, tokens).run()))
      throw_system_error("cannot hand the model over");
    return 0;
  } catch (const UsageError& error) {
    return give_up(error, fetch_exit_usage);
  } catch (const HubOutage& error) {
    return give_up(error, fetch_exit_outage);
  } catch (const std::exception& error) {
    return give_up(error, 1);
  }
}

}  // namespace
}  // namespace archreg

int main(int count, char** arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // As in archreg itself, a preloaded library must not get to crash at exit.
  _exit(archreg::fetch_and_report({arguments + std::min(count, 1), arguments + count}));
}
