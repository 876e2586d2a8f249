#include <csignal>

#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {

class RunCommand : public Sandbox {
 protected:
  Words wrapped(const Words& command) const {
    return launcher + Words{"run", "--report", "report.json", "--"} + command;
  }
  Finished watch(const Words& command) const { return run(wrapped(command)); }
  Document report() const { return Document::parse(read("report.json")); }
  Document found() const { return report()["diagnosis"]; }

  // With stderr as a pipe or a terminal, where the sandbox's is a file.
  Finished through_pipe(const std::string& command) const {
    return run(
        {"sh", "-c", archreg_program + " run --report report.json -- " + command + " 2>&1 | cat"});
  }
  Finished on_terminal(const std::string& command) const {
    return run({"script", "-qec", archreg_program + " run --report report.json -- " + command,
                "/dev/null"});
  }
};

TEST_F(RunCommand, RunsOnceAndPassesOnStdioAndStatus) {
  const Finished ran = run({"sh", "-c",
                            "echo in | " + archreg_program +
                                " run -- sh -c 'cat; echo err >&2; echo >> loads; exit 7'"});
  EXPECT_EQ(ran.code, 7);
  EXPECT_EQ(ran.out, "in\n");
  EXPECT_EQ(ran.err, "err\n");
  EXPECT_EQ(loads(), 1);
  EXPECT_EQ(through_pipe("sh -c 'for i in 1 2 3; do echo o$i; echo e$i >&2; done'").out,
            "o1\ne1\no2\ne2\no3\ne3\n");
  EXPECT_EQ(on_terminal("sh -c 'test -t 0 && test -t 1 && test -t 2'").code, 0);
  EXPECT_EQ(report()["status"], "succeeded");
  EXPECT_EQ(found(), nullptr);
  EXPECT_EQ(watch({"no-such-program"}).code, 127);
  EXPECT_EQ(watch({write("not-executable", "")}).code, 126);
}

TEST_F(RunCommand, GivesTheCommandTheUsersEnvironment) {
  variables["LD_LIBRARY_PATH"] = "/kept";
  EXPECT_EQ(watch({"env"}).out, run({"env"}).out);
}

TEST_F(RunCommand, DiagnosesACrashOfTheCommand) {
  const std::string engine = program(
      "engine", "void decode(void) { *(volatile int*)0 = 1; } int main(void) { decode(); }");
  const Finished ran = watch({engine});
  EXPECT_EQ(ran.code, 128 + SIGSEGV);
  EXPECT_THAT(ran.err, HasSubstr("\nCause: A crash with SIGSEGV"));
  EXPECT_EQ(report()["status"], "failed");
  EXPECT_EQ(found()["culprit"], engine);
  EXPECT_EQ(found()["evidence"]["backtrace"][0]["function"], "decode");
}

TEST_F(RunCommand, ReportsADescendantThatAPreloadCrashed) {
  const std::string tracer =
      library("libtracer.so", on_exit(R"(void* p = malloc(9); free(p); free(p);)"));
  through_pipe("sh -c 'sh -c \"LD_PRELOAD=" + tracer +
               " /bin/true; :\"; echo not supported >&2; exit 1'");
  EXPECT_EQ(report()["exit_code"], 1);
  EXPECT_EQ(found()["cause"], "preload");
  EXPECT_EQ(found()["culprit"], tracer);
  EXPECT_EQ(found()["proven"], false);
  EXPECT_THAT(text(found()["evidence"]["stderr"]), HasSubstr("double free"));
}

TEST_F(RunCommand, WarnsOfAKilledDescendantAndNamesDebuggerHooks) {
  variables["PYTHONPATH"] = "/opt/app:/ide/debugpy/_vendored/pydevd";
  variables["PYDEVD_USE_FRAME_EVAL"] = "NO";
  EXPECT_EQ(watch({"sh", "-c", "sh -c 'kill -KILL $$'; exit 0"}).code, 0);
  EXPECT_EQ(report()["status"], "succeeded");
  EXPECT_EQ(found()["cause"], "killed");
  EXPECT_EQ(found()["severity"], "warning");
  EXPECT_THAT(texts(found()["evidence"]["debugger_hooks"]),
              ElementsAre("/ide/debugpy/_vendored/pydevd", "PYDEVD_USE_FRAME_EVAL"));
}

TEST_F(RunCommand, DoesNotDisturbAProgramThatHandlesItsSignals) {
  const std::string engine = program("engine", R"(
      static char* page;
      static void mend(int n) { mprotect(page, 4096, PROT_READ | PROT_WRITE); }
      int main(void) {
        page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        signal(SIGSEGV, mend);
        for (int i = 0; i < 200; ++i) { mprotect(page, 4096, PROT_NONE); ++*page; }
        int helper = fork();
        if (helper == 0) pause();
        int status;
        kill(helper, SIGSTOP); waitpid(helper, &status, WUNTRACED);
        if (!WIFSTOPPED(status)) return 1;
        kill(helper, SIGTERM); kill(helper, SIGCONT); waitpid(helper, &status, 0);
        return system("yes | head -1 >/dev/null") || (unsigned char)*page != 200;
      })");
  const Finished ran = watch({engine});
  EXPECT_EQ(ran.code, 0);
  EXPECT_EQ(ran.err, "");
  EXPECT_EQ(found(), nullptr);
}

TEST_F(RunCommand, PassesOnEachSignalOnce) {
  const std::string engine = program("engine", R"(
      static void note(int n) { write(open("signals", O_WRONLY | O_APPEND | O_CREAT, 0666), n == SIGHUP ? "h" : "u", 1); }
      static void leave(int n) { _exit(42); }
      int main(void) { signal(SIGHUP, note); signal(SIGUSR1, note); signal(SIGTERM, leave); raise(SIGUSR1); for (;;) pause(); })");
  const auto running = start(wrapped({engine}));
  ASSERT_TRUE(eventually([&] { return read("signals") == "u"; }));
  kill(-running->pid(), SIGHUP);
  ASSERT_TRUE(eventually([&] { return read("signals").size() > 1; }));
  running->signal(SIGUSR1);
  ASSERT_TRUE(eventually([&] { return read("signals").ends_with("u"); }));
  running->signal(SIGTERM);
  EXPECT_EQ(running->wait().code, 42);
  EXPECT_EQ(read("signals"), "uhu");
}

TEST_F(RunCommand, LetsBackgroundProcessesLiveOn) {
  EXPECT_EQ(
      through_pipe(
          "sh -c '(while [ ! -s report.json ]; do sleep 0.01; done; sleep 0.1; echo late >&2) &'")
          .out,
      "late\n");
}

TEST_F(RunCommand, LeavesProgramsThatUsePtraceToThemselves) {
  const std::string tracer = program("tracer",
                                     "#include <sys/ptrace.h>\nint main(void) {"
                                     "if (fork() == 0) return ptrace(PTRACE_TRACEME, 0, 0, 0); int "
                                     "status; wait(&status); return status != 0; }");
  EXPECT_EQ(watch({tracer}).code, 0);
}

TEST_F(RunCommand, NamesALoaderErrorWhereverStderrGoes) {
  const std::string script = write("map", "V2 { global: work; };");
  const std::string dependency =
      library("lib/libdep.so", "int work(void) { return 0; }", {"-Wl,--version-script=" + script});
  program("engine", "int work(void); int main(void) { return work(); }",
          {dependency, "-Wl,-z,lazy,-rpath," + path("lib")});
  const auto expect = [&](const std::string& cause) {
    watch({"./engine"});
    EXPECT_EQ(found()["cause"], cause);
    through_pipe("sh -c './engine; exit 1'");
    EXPECT_EQ(found()["cause"], cause);
    on_terminal("./engine");
    EXPECT_EQ(found()["cause"], cause);
    archreg({"run", "--ptrace", "false", "--report", "report.json", "--", "./engine"});
    EXPECT_EQ(found()["cause"], cause);
  };
  library("lib/libdep.so", "int other;", {"-Wl,--version-script=" + script});
  expect("missing_symbol");
  library("lib/libdep.so", "int work(void) { return 0; }",
          {"-Wl,--version-script=" + write("map", "V1 { global: work; };")});
  expect("symbol_version");
  remove("lib");
  expect("missing_library");
  EXPECT_EQ(found()["culprit"], "libdep.so");
}

TEST_F(RunCommand, NamesAFailedDlopenOnlyIfTheFilesBearItOut) {
  const std::string backend = library("libbackend.so", "", {library("hidden/libdep.so", "")});
  const std::string engine =
      program("engine",
              "int main(int n, char** a) { if (!dlopen(a[1], RTLD_NOW)) { fprintf(stderr, "
              "\"OSError: %s\\n\", dlerror()); return 1; } }");
  watch({engine, backend});
  EXPECT_EQ(found()["cause"], "missing_library");
  EXPECT_EQ(found()["culprit"], "libdep.so");
  watch({"sh", "-c", "echo 'libm.so.6: cannot open shared object file' >&2; exit 127"});
  EXPECT_EQ(found()["cause"], "exited");
}

}  // namespace
}  // namespace harness
