#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <sstream>
#include <thread>

#include <archreg/archreg.hpp>

#include "tests/harness/daemon.hpp"

namespace harness {
namespace {

class Library : public Sandbox {
 protected:
  std::string options() const {
    return Document{{"plugin_dirs", {path("plugins")}}, {"cache_dir", path("cache")}}.dump();
  }
  static std::string options(const Daemon& daemon) {
    return Document{{"server", daemon.server()}}.dump();
  }
};

TEST_F(Library, GivesTheSameAnswersAsTheCliWithOrWithoutADaemon) {
  plugin("libexample");
  plugin("libbad", on_load("abort();"), named("Bad"));
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes_ready());
  for (const std::string& way : {options(), options(daemon)}) {
    const archreg::Client client(way);
    for (const std::string& name : Words{example, "Bad", "--nope"}) {
      const Finished cli = archreg({"query", "--json", "--plugin-dir", "plugins", "--", name});
      EXPECT_EQ(without_cache(Document::parse(client.query(name).json())),
                without_cache(cli.json()));
    }
    for (const char* name : {R"(x","status":"supported)", "{[x"}) {
      EXPECT_EQ(client.query(name).status(), archreg::Status::unsupported);
    }
    EXPECT_EQ(client.query("Bad").status(), archreg::Status::failed);
    EXPECT_EQ(Document::parse(client.list_json())["architectures"].size(), 2);
    EXPECT_EQ(client.query(example, {.require = {"supports_multimodal"}}).status(),
              archreg::Status::unsupported);
    EXPECT_EQ(client.query(example, {.plugin = "libbad"}).status(), archreg::Status::unsupported);
  }
}

TEST_F(Library, HasTypedAnswers) {
  plugin("libexample");
  plugin("libbad", on_load("abort();"), named("Bad"));
  const archreg::Client client(options());
  const archreg::Answer good = client.query(example);
  EXPECT_TRUE(good.is_supported());
  EXPECT_FALSE(good.diagnosis());
  EXPECT_EQ(good.plugin(), "libexample");
  EXPECT_EQ(good.get_bool("supports_multimodal"), false);
  EXPECT_EQ(good.get_bool("supports_pp"), std::nullopt);
  EXPECT_EQ(good.get_integer("max_context_length"), 8192);
  EXPECT_EQ(good.get_string("max_context_length"), std::nullopt);
  EXPECT_THAT(good.get_list("dtypes"), ElementsAre("float16", "bfloat16"));
  EXPECT_THAT(client.query("exampleforcausallm").suggestions(), ElementsAre(example));
  const archreg::Answer bad = client.query("Bad");
  EXPECT_EQ(bad.status(), archreg::Status::failed);
  EXPECT_EQ(bad.diagnosis().value().cause, "crash");
}

TEST_F(Library, RehearsesALaunch) {
  const archreg::Client client(Document{
      {"adapter_dirs", {SOURCE_FOLDER "/tests/python"}},
      {"engines", {"orchid=/usr/bin/python3"}},
      {"allow", {"absent-files"}},
      {"cache_dir", path("cache")}}.dump());
  write("rose/config.json", R"({"architectures": ["RoseForCausalLM"], "tensors": {}})");
  using archreg::Stage;
  using archreg::StageState;
  const archreg::Answer sound = client.rehearse(path("rose"), {.arguments = {"--context", "64"}});
  EXPECT_EQ(sound.stage(Stage::build), StageState::passed);
  EXPECT_EQ(sound.stage(Stage::weights), StageState::skipped);
  EXPECT_EQ(sound.stage_reason(Stage::weights), "there are none");
  EXPECT_EQ(sound.memory().kv_bytes, 64 << 10);
  EXPECT_EQ(sound.memory().devices, std::nullopt);
  EXPECT_EQ(sound.stage(Stage::memory), StageState::not_rehearsed);
  EXPECT_EQ(sound.memory().kv_available_bytes, std::nullopt);
  EXPECT_EQ(client.rehearse(path("rose"), {.arguments = {"--ranks", "3"}}).stage(Stage::build),
            StageState::failed);
  EXPECT_EQ(client.rehearse(path("rose"), {.memory_budget = 1024}).status(),
            archreg::Status::unsupported);
  EXPECT_EQ(client.check(path("rose")).verdict(), archreg::Verdict::starts);
  EXPECT_EQ(sound.allowed(), Words{"absent-files"});
  const archreg::Answer named = client.check_config(read("rose/config.json"));
  EXPECT_EQ(named.stage(Stage::build), StageState::not_rehearsed);
  EXPECT_EQ(named.verdict(), archreg::Verdict::none);
}

class LibraryWithFixes : public Sandbox {
 protected:
  archreg::Client client(const std::string& variable = "MOSS_PACE=1") const {
    return archreg::Client(Document{
        {"adapter_dirs", {SOURCE_FOLDER "/tests/python"}},
        {"engines", {"moss=/usr/bin/python3"}},
        {"env", {variable, "TMPDIR=" + path("tmp")}},
        {"cache_dir",
         path("cache")}}.dump());
  }
  std::string rose(const std::string& more) {
    write("tmp/kept", "");
    write("rose/config.json", R"({"architectures": ["RoseForCausalLM"], )" + more + "}");
    return path("rose");
  }
};

TEST_F(LibraryWithFixes, GivesTheFixAndTheOtherFaults) {
  const std::string model = rose(R"("gibibytes": 20)");
  const archreg::Launch launch{{"--dtype", "fp16", "--api-key", "madeUp5Tq8Wn2Xc7"}, "L4", 0, 1};
  const archreg::Diagnosis fault =
      client("MOSS_PACE=x").rehearse(model, launch).diagnosis().value();
  const archreg::Fix fix = fault.fix.value();
  EXPECT_EQ(fault.search, "found");
  EXPECT_TRUE(fix.proven);
  EXPECT_THAT(fix.arguments, testing::IsSupersetOf({"half", "[masked]", "--context"}));
  EXPECT_THAT(fix.environment, testing::ElementsAre(testing::Pair("MOSS_PACE", std::nullopt),
                                                    testing::Pair("TMPDIR", path("tmp"))));
  EXPECT_THAT(fix.command, HasSubstr("moss serve " + model));
  EXPECT_EQ(fix.secret_variables, Words{"API_KEY"});
  EXPECT_THAT(fix.costs, testing::Contains(HasSubstr("context falls")));
  ASSERT_EQ(fault.other_faults.size(), 2);
  EXPECT_EQ(fault.other_faults[1].cause, "too_large");
  EXPECT_EQ(archreg_fix_command(archreg_diagnosis_fix(archreg_answer_diagnosis(nullptr))), nullptr);
}

TEST_F(LibraryWithFixes, PlansALaunchForEachDevice) {
  const std::string model = rose(R"("gibibytes": 60)");
  const archreg::Answer answer = client().fit(model, {{"L4", "T4"}, 1024, 2, {"--dtype", "half"}});
  const std::vector<archreg::Plan> plans = answer.plans();
  EXPECT_TRUE(answer.is_supported());
  ASSERT_EQ(plans.size(), 2);
  EXPECT_EQ(plans[0].device, "L4");
  EXPECT_EQ(plans[0].plugin, "moss");
  EXPECT_EQ(plans[0].devices, 4);
  EXPECT_EQ(plans[0].context_length, 1024);
  EXPECT_GE(plans[0].kv_tokens, 2048);
  EXPECT_EQ(plans[0].memory.model_context_length, 8192);
  EXPECT_EQ(plans[0].memory.weights_bytes, 15ULL << 30);
  EXPECT_THAT(plans[0].launch.value().arguments, testing::IsSupersetOf({"half", "--ranks"}));
  EXPECT_FALSE(plans[0].diagnosis);
  EXPECT_FALSE(plans[1].launch);
  EXPECT_EQ(plans[1].diagnosis.value().cause, "too_large");
  EXPECT_EQ(client().fit(model, {{"T4"}}).status(), archreg::Status::unsupported);
  EXPECT_THROW(client().fit(model, {{"H1000"}}), archreg::Error);
}

TEST_F(LibraryWithFixes, CancelsAFitAndLeavesNoFiles) {
  const std::string model = rose(R"("hangs": true)");
  const auto files = [&] {
    return std::distance(std::filesystem::directory_iterator(path("tmp")), {});
  };
  const archreg::CancelToken token;
  auto call =
      std::async(std::launch::async, [&] { client().fit(model, {{"L4"}}, {.cancel = token}); });
  ASSERT_TRUE(eventually([&] { return files() > 1; }));
  token.cancel();
  EXPECT_THAT([&] { call.get(); }, testing::ThrowsMessage<archreg::Error>(HasSubstr("cancelled")));
  EXPECT_EQ(files(), 1);
}

TEST_F(Library, TurnsTroubleIntoErrorAnswers) {
  for (const auto& [given, message] :
       Variables{{"{bad", "not a JSON object"},
                 {R"({"timeot": 1})", "did you mean 'timeout'"},
                 {R"({"server": "unix:/nonexistent"})", "not running"}}) {
    archreg_client* client = archreg_open(given.c_str());
    archreg_answer* asked = archreg_query(client, "A");
    archreg_close(client);
    EXPECT_EQ(archreg_answer_status(asked), ARCHREG_ERROR);
    EXPECT_THAT(archreg_answer_error(asked), HasSubstr(message));
    EXPECT_EQ(Document::parse(archreg_answer_json(asked))["schema"], 1);
    archreg_answer_free(asked);
  }
  EXPECT_EQ(archreg_answer_status(nullptr), ARCHREG_ERROR);
}

TEST_F(Library, WorksInAChildThatIsForkedAmidCalls) {
  plugin("libexample");
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes_ready());
  const archreg::Client client(options(daemon));
  const archreg::CancelToken token;
  const auto is_answered = [&](const archreg::Request& request) {
    try {
      return client.query(example, request).is_supported();
    } catch (const archreg::Error&) {
      return false;
    }
  };
  // The sanitizers' own allocators are not safe to fork while other threads use them.
  std::vector<std::jthread> callers(std::string_view(SANITIZERS).empty() ? 4 : 0);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) is_answered({});
    });
  }
  for (int turn = 0; turn < 100; ++turn) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      if (turn % 2 == 1) token.cancel();
      _exit(is_answered({.cancel = token}) == (turn % 2 == 0) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0) << turn;
  }
  EXPECT_TRUE(is_answered({.cancel = token}));
}

TEST_F(Library, CanCancelACall) {
  plugin("libhang", counting() + on_load("pause();"));
  const auto cancel_while_hanging = [&](const std::string& way, std::size_t count) {
    const archreg::Client client(way);
    const archreg::CancelToken token;
    auto call = std::async(std::launch::async, [&] { client.query(example, {.cancel = token}); });
    ASSERT_TRUE(eventually([&] { return loads() == count; }));
    token.cancel();
    EXPECT_THAT([&] { call.get(); },
                testing::ThrowsMessage<archreg::Error>(HasSubstr("cancelled")));
  };
  cancel_while_hanging(options(), 1);
  cancel_while_hanging(options(Daemon(*this)), 2);
}

TEST_F(Library, ReconnectsAfterADaemonRestart) {
  plugin("libexample");
  std::optional<Daemon> daemon(std::in_place, *this);
  const archreg::Client client(options(*daemon));
  EXPECT_TRUE(client.query(example).is_supported());
  daemon.emplace(*this);
  EXPECT_TRUE(client.query(example).is_supported());
  daemon.reset();
  EXPECT_THROW(client.query(example), archreg::Error);
  daemon.emplace(*this);
  EXPECT_TRUE(client.query(example).is_supported());
}

class InstalledLibrary : public Library {
 protected:
  void SetUp() override {
    if (!std::string(SANITIZERS).empty())
      GTEST_SKIP() << "a sanitized library needs a sanitized host";
    prefix = install();
  }
  std::string prefix;
};

TEST_F(InstalledLibrary, ExportsOnlyItsOwnNamesAndNeedsOnlyLibc) {
  const std::string file = prefix + "/lib/libarchreg.so.0";
  std::istringstream symbols(
      run({"nm", "-D", "--defined-only", "--format=just-symbols", file}).out);
  int count = 0;
  for (std::string symbol; symbols >> symbol; ++count)
    EXPECT_THAT(symbol, testing::StartsWith("archreg_"));
  EXPECT_GT(count, 10);
  EXPECT_THAT(
      run({"sh", "-c", "readelf -d " + file + " | grep NEEDED | grep -v -e ld-linux -e libm.so"})
          .out,
      testing::MatchesRegex("[^\n]*libc.so.6[^\n]*\n"));
  EXPECT_THAT(run({"nm", "-Du", file}).out,
              Not(testing::ContainsRegex(" (v?fork|sigaction|signal)@")));
}

TEST_F(InstalledLibrary, WorksFromManyThreadsInALargeHostThatIgnoresSigchld) {
  plugin("libexample");
  write("host.c", R"(
      #include <archreg/archreg.h>
      #include <pthread.h>
      #include <signal.h>
      #include <stdlib.h>
      #include <string.h>
      static void* ask(void* client) {
        for (int i = 0; i < 5; ++i) {
          archreg_answer* answer = archreg_query(client, "ExampleForCausalLM");
          if (archreg_answer_status(answer) != ARCHREG_SUPPORTED) exit(1);
          archreg_answer_free(answer);
        }
        return 0;
      }
      int main(void) {
        signal(SIGCHLD, SIG_IGN);
        pthread_atfork(abort, 0, 0);
        memset(malloc(512 << 20), 1, 512 << 20);
        archreg_client* client = archreg_open(0);
        pthread_t threads[8];
        for (int i = 0; i < 8; ++i) pthread_create(threads + i, 0, ask, client);
        for (int i = 0; i < 8; ++i) pthread_join(threads[i], 0);
        archreg_close(client);
      })");
  variables["PKG_CONFIG_PATH"] = prefix + "/lib/pkgconfig";
  const Finished built = run({"sh", "-c",
                              "cc -std=c99 -Wall -Werror host.c -o host $(pkg-config --cflags "
                              "--libs archreg) -Wl,-rpath," +
                                  prefix + "/lib"});
  ASSERT_EQ(built.code, 0) << built;
  variables["ARCHREG_CONFIG"] = write("in_process.yaml", "plugin_dirs: [plugins]");
  EXPECT_EQ(run({path("host")}).code, 0);
  const Daemon daemon(*this);
  variables["ARCHREG_CONFIG"] = write("remote.yaml", "server: " + daemon.server());
  EXPECT_EQ(run({path("host")}).code, 0);
}

TEST_F(InstalledLibrary, IsFoundByCmake) {
  write("project/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.20)
      project(host CXX)
      find_package(archreg 0.1 REQUIRED)
      add_executable(host host.cpp)
      target_link_libraries(host archreg::archreg))");
  write("project/host.cpp",
        "#include <archreg/archreg.hpp>\nint main() { return !archreg::Client().query(\"" +
            example + "\").is_supported(); }");
  const Finished built =
      run({"sh", "-c",
           CMAKE_PROGRAM " -GNinja -S project -B built -DCMAKE_PREFIX_PATH=" + prefix +
               " && ninja -C built"});
  ASSERT_EQ(built.code, 0) << built;
  variables["ARCHREG_PLUGIN_DIRS"] = prefix + "/lib/archreg/example";
  EXPECT_EQ(run({path("built/host")}).code, 0);
}

}  // namespace
}  // namespace harness
