#include <nlohmann/json.hpp>
#include <random>

#include "tests/diagnosis/explained.hpp"
#include "tests/diagnosis/gpu_logs.hpp"

namespace archreg::gpu_logs {
using namespace harness;
namespace {

const std::string log_secret = "madeUp5Tq8Wn2Xc7Jv4Hb9Lm";
const std::string progress =
    "(EngineCore pid=7) INFO 01-02 03:04:09 [loggers.py:9] Running: 0 reqs\n";
const std::string went_on = join(Strings(5, progress), "");
const std::string no_triton = logged(core, "ModuleNotFoundError: No module named 'triton'");

Strings as_collectors_show(const std::string& log) {
  const std::string time = "2026-01-02T03:04:05.123456789Z";
  Strings forms{replace_all(log, "\n", "\r\n"),
                replace_all(prefixed("\x1b[1;31m", log), "\n", "\x1b[0m\n"), ""};
  for (const std::string& line : split(log, "\n")) {
    forms.back() += Json{{"log", line + "\n"}, {"stream", "stderr"}, {"time", time}}.dump() + "\n";
  }
  for (const std::string& prefix :
       Strings{time + " ", time + " stderr F ", "[pod/llm-7d9/server] " + time + " ", "llm-1  | ",
               "Jan  2 03:04:05 gpu-7 vllm[812]: ", "2026-01-02T03:04:05+0000 gpu-7 vllm[812]: ",
               " 0: ", "[1,0]<stderr>:", "#12 3.041 ", "1767323045000\t"}) {
    forms.push_back(prefixed(prefix, log));
  }
  Strings lines = split(log, "\n");
  std::string in_parts;
  std::string backwards;
  std::string wide;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::string& line = lines[index];
    in_parts += time + " stderr P " + line.substr(0, line.size() / 2) + "\n" + time +
                " stdout F 1\n" + time + " stderr F " + line.substr(line.size() / 2) + "\n";
    backwards.insert(0, "Jan  2 03:" + std::to_string(10 + (index / 50)) + ":" +
                            std::to_string(10 + (index % 50)) + " gpu-7 vllm[812]: " + line + "\n");
  }
  for (const char letter : log) wide += {letter, '\0'};
  return forms + Strings{in_parts, backwards, "\xff\xfe" + wide};
}

TEST(Log, NamesTheFirstFailureUnderEveryPrefix) {
  for (const auto& [text, cause, words] : failed_logs()) {
    SCOPED_TRACE(text);
    const Diagnosis plain = explain(text).value();
    EXPECT_EQ(name_of(plain.cause), cause);
    EXPECT_FALSE(plain.proven);
    EXPECT_THAT(plain.culprit + " " + plain.summary, HasSubstr(words));
    for (const std::string& cited : std::get<Strings>(plain.facts.at("log_lines"))) {
      EXPECT_THAT(split(text, "\n", EmptyPieces::keep).at(std::stoul(cited) - 1),
                  HasSubstr(std::string(trim(cited.substr(cited.find(':') + 1)))));
    }
    for (const std::string& form : as_collectors_show(text)) {
      const Diagnosis wrapped = explain(form).value_or(Diagnosis{});
      EXPECT_EQ(wrapped.cause, plain.cause) << form;
      EXPECT_EQ(wrapped.summary, plain.summary) << form;
    }
  }
}

TEST(Log, IsReadThroughInterleavingNoiseAndACutStart) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::vector<Strings> streams{
        {"Loading:  50%|\xff\xfe | 1/2\rLoading: 100%| 2/2", "", std::string(2, '\0')}};
    for (const std::string& process : {core, first_worker}) {
      streams.push_back(split(logged(process, out_of_memory, {"torch/a.py", "torch/b.py"}), "\n"));
    }
    std::string mixed;
    for (; !streams.empty(); std::erase(streams, Strings{})) {
      Strings& stream = streams[random() % streams.size()];
      mixed += stream.front() + "\n";
      stream.erase(stream.begin());
    }
    std::string text = launch(mixed);
    for (auto cut = random() % 10; cut > 0; --cut) text.erase(0, text.find('\n') + 1);
    EXPECT_EQ(cause_in(text), "out_of_memory") << text;
  }
}

TEST(Log, WithNoFailureGetsNoCause) {
  for (const std::string& text : Strings{
           "", progress + "WARNING 01-02 03:04:02 [gpu.py:9] No module named 'flashinfer', error 3",
           no_triton + ready, no_triton + went_on,
           ready + traceback("ValueError: too long", {}, "run_asgi") + request,
           ready + "INFO:     Shutting down\n" + traceback("KeyboardInterrupt"),
           ready + "API server: shutdown triggered\n" + logged(core, "EngineDeadError: see above"),
           ready + "ConnectionResetError: gone\nAborted request 7.\n" + request,
           prefixed("node1: WARNING 01-02 03:04:05 ", traceback("KeyError: 1")),
           "Exception ignored in: <function f>\n" + traceback("TypeError: x", {}, "__del__"),
           "warning: failed to mlock 9-byte buffer: Cannot allocate memory\nmain: model loaded",
           "load: failed to open cache.bin: No such file or directory, continuing",
           "tests: 9 passed, 0 failed\nerrors=0"}) {
    EXPECT_THAT(cause_in(text), testing::AnyOf("ready", "no launch")) << text;
  }
}

TEST(Log, DoesNotBlameAFailureThatWasRecoveredFrom) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {launch(no_triton + logged(core, out_of_memory)), "out_of_memory"},
           {launch(no_triton + went_on), "unknown"},
           {"Segmentation fault\nerror: unrecognized arguments: --x", "invalid_argument"},
           {"Segmentation fault\nerror: something else", "unknown"},
           {traceback(out_of_memory) + "Killed", "out_of_memory"},
           {"cannot open a.cfg: No such file or directory\nSegmentation fault", "crash"}}) {
    EXPECT_EQ(cause_in(text), cause) << text;
  }
}

TEST(Log, FollowsAChainToWhatLedToTheFailure) {
  const auto culprit = [](const std::string& link) {
    return explain(traceback("ModuleNotFoundError: No module named 'fast'") + "\n" + link + "\n\n" +
                   traceback("ModuleNotFoundError: No module named 'slow'", {"other/x.py"}))
        .value()
        .culprit;
  };
  EXPECT_EQ(culprit("The above exception was the direct cause of the following exception:"),
            "fast");
  EXPECT_EQ(culprit("During handling of the above exception, another exception occurred:"), "slow");
}

TEST(Log, BlamesThePackageThatDoesNotFit) {
  const std::string text = traceback("RuntimeError: operator torchvision::nms does not exist",
                                     {"torchvision/_meta.py", "torch/library.py"});
  const Diagnosis diagnosis =
      explain(replace_all(text, "_meta.py\", line 10, in step", "_meta.py\", line 1, in <module>"))
          .value();
  EXPECT_EQ(diagnosis.cause, Cause::version_conflict);
  EXPECT_EQ(diagnosis.culprit, "torchvision");
}

TEST(Log, BlamesADroppedModuleOnlyForItsOwnArchitecture) {
  const std::string ignored =
      "[2026-01-02 03:04:05] Ignore import error when loading sglang.srt.models.";
  const std::string failure = R"(
[2026-01-02 03:04:06] Scheduler hit an exception: Traceback (most recent call last):
  File "/env/site-packages/sglang/srt/model_loader/utils.py", line 9, in resolve_transformers_arch
    raise ValueError(
ValueError: Cannot find model module. 'Rose2MoeForCausalLM' is not a registered model

[2026-01-02 03:04:06] Received sigquit from a child process. It usually means the child failed.
)";
  for (const auto& [before, cause] : std::map<std::string, Cause>{
           {ignored + "rose2_moe: No module named 'thorn'", Cause::missing_module},
           {ignored + "rose2_moe: cannot import name 'a' from 'b'", Cause::python_error},
           {ignored + "rose2: No module named 'thorn'", Cause::unknown},
           {"", Cause::unknown_architecture}}) {
    const Diagnosis diagnosis = explain(before + failure).value();
    EXPECT_EQ(diagnosis.cause, cause) << before;
    EXPECT_THAT(diagnosis.summary, HasSubstr("Rose2MoeForCausalLM"));
    EXPECT_THAT(diagnosis.summary, Not(HasSubstr("sigquit")));
  }
}

TEST(Log, IsMaskedBeforeALineIsCutOrACulpritIsTakenFromIt) {
  Strings lines{"error: https://me:" + log_secret + "@host/m.gguf: No such file or directory"};
  for (std::size_t shift = 0; shift < 40; shift += 7) {
    lines.push_back("error: " + std::string(shift, '.') +
                    join(Strings(100, " password=" + log_secret), ""));
  }
  for (const std::string& line : lines) {
    const Diagnosis diagnosis = explain(line).value();
    EXPECT_THAT(diagnosis_json(&diagnosis).dump(), Not(HasSubstr(log_secret.substr(0, 8))));
  }
}

TEST(Log, IsMaskedOfTheSecretsThatItDeclares) {
  for (const std::string& declaration :
       {"+ export HF_TOKEN=" + log_secret, "+ vllm serve m --api-key " + log_secret,
        "+ vllm serve m --api-k other1key " + log_secret,
        "non-default args: {'api_key': ['other1key', '" + log_secret + "'], 'port': 1}"}) {
    const Diagnosis diagnosis =
        explain(declaration + "\n" + started + fatal("ValueError: bad " + log_secret)).value();
    EXPECT_THAT(diagnosis_json(&diagnosis).dump(), Not(HasSubstr(log_secret))) << declaration;
  }
}

}  // namespace
}  // namespace archreg::gpu_logs
