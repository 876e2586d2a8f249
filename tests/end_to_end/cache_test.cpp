#include <filesystem>
#include <random>

#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {
namespace fs = std::filesystem;

class Cache : public Sandbox {
 protected:
  std::string dependency(const std::string& name, int value) {
    return library(name, "int value(void) { return " + std::to_string(value) + "; }");
  }

  // A plugin whose capability "value" is `expression`.
  void reporting(const std::string& expression, const std::string& before = "",
                 const Words& flags = {}) {
    describing("libexample",
               before + ";host->add_architecture(\"" + example + "\"); host->set_integer(\"" +
                   example + "\", \"value\", " + expression + ")",
               "int value(void);" + counting(), flags);
  }

  Document value() const { return answer()["results"][0]["capabilities"]["value"]; }

  void expect_cached_value(int expected) const {
    EXPECT_EQ(value(), expected);
    EXPECT_TRUE(is_hit());
  }

  // In place, with the same size and modification time.
  void overwrite(const std::string& name, const std::string& bytes) const {
    ASSERT_EQ(bytes.size(), fs::file_size(path(name)));
    const auto modified = fs::last_write_time(path(name));
    write(name, bytes);
    fs::last_write_time(path(name), modified);
  }

  Words entries() const {
    Words names;
    for (const auto& entry : fs::directory_iterator(path("cache"))) {
      if (entry.path().extension() == ".entry")
        names.push_back("cache/" + entry.path().filename().string());
    }
    return names;
  }

  Words reasons() const {
    return texts(archreg({"cache", "explain", "--json", "--plugin-dir", "plugins"})
                     .json()["plugins"][0]["reasons"]);
  }
};

TEST_F(Cache, StartsNoWorkerOnASecondRunUnlessRefreshed) {
  plugin("libexample", counting());
  EXPECT_FALSE(is_hit());
  variables["UNRELATED"] = "1";
  plugin("libother", "", named("Other"));
  EXPECT_TRUE(is_hit({"--timeout", "77"}));
  EXPECT_EQ(loads(), 1);
  EXPECT_FALSE(is_hit({"--refresh"}));
  EXPECT_EQ(loads(), 2);
}

TEST_F(Cache, MissesWhenThePluginIsReplacedWithTheSameSizeAndTime) {
  reporting("2");
  const std::string second = read("plugins/libexample.so");
  reporting("1");
  expect_cached_value(1);
  const Document key = answer()["results"][0]["cache"]["key"];
  overwrite("plugins/libexample.so", second);
  expect_cached_value(2);
  EXPECT_NE(answer()["results"][0]["cache"]["key"], key);
}

TEST_F(Cache, MissesWhenADependencyChanges) {
  const std::string second = read_whole(dependency("lib/libdep.so", 2));
  reporting("value()", "", {dependency("lib/libdep.so", 1), "-Wl,-rpath,$ORIGIN/../lib"});
  expect_cached_value(1);
  overwrite("lib/libdep.so", second);
  EXPECT_THAT(reasons(), ElementsAre(EndsWith("lib/libdep.so has changed")));
  expect_cached_value(2);
}

TEST_F(Cache, HoldsAFailureOnlyUntilTheMissingLibraryIsInstalled) {
  reporting("value()", "", {dependency("build/libdep.so", 1)});
  variables["LD_LIBRARY_PATH"] = path("not/yet");
  EXPECT_EQ(diagnosis()["cause"], "missing_library");
  EXPECT_TRUE(is_hit());
  dependency("not/yet/libdep.so", 2);
  expect_cached_value(2);
  remove("not");
  EXPECT_EQ(diagnosis()["cause"], "missing_library");
}

TEST_F(Cache, MissesWhenANewCopyComesEarlierOnTheSearchPath) {
  reporting("value()", "", {dependency("late/libdep.so", 1), "-Wl,-rpath," + path("late")});
  variables["LD_LIBRARY_PATH"] = path("early") + ":relative";
  expect_cached_value(1);
  dependency("relative/libdep.so", 2);
  expect_cached_value(2);
  dependency("early/libdep.so", 3);
  EXPECT_THAT(reasons(), ElementsAre(path("early/libdep.so") + " has appeared"));
  expect_cached_value(3);
#if defined(__x86_64__)
  dependency("early/glibc-hwcaps/x86-64-v2/libdep.so", 4);
  expect_cached_value(4);
#endif
}

TEST_F(Cache, FollowsLinksAndLibrariesThatAPluginOpensAndCloses) {
  reporting("n", R"(void* h = dlopen("libopt.so", RTLD_NOW); int n = 0;
                    if (h) { n = ((int (*)(void))dlsym(h, "value"))(); dlclose(h); })");
  variables["LD_LIBRARY_PATH"] = path("current");
  expect_cached_value(0);
  dependency("v1/libopt.so", 1);
  dependency("v2/libopt.so", 2);
  for (const int version : {1, 2, 1}) {
    remove("current");
    fs::create_symlink("v" + std::to_string(version), path("current"));
    expect_cached_value(version);
  }
}

TEST_F(Cache, MissesWhenADeclaredFileOrVariableChanges) {
  reporting(
      R"((getenv("KNOB") ? 10 : 0) + (access("flag", F_OK) == 0))",
      R"(host->depend_on_file("flag"); host->depend_on_variable("KNOB"); host->depend_on_file("/proc/version"))");
  expect_cached_value(0);
  write("flag", "");
  expect_cached_value(1);
  variables["KNOB"] = "";
  EXPECT_THAT(reasons(), ElementsAre("KNOB has changed"));
  expect_cached_value(11);
  variables["LD_LIBRARY_PATH"] = "/x";
  EXPECT_THAT(reasons(), ElementsAre("LD_LIBRARY_PATH is newly set"));
}

TEST_F(Cache, TiesAFailureToTheWholeEnvironmentAndTheLimits) {
  plugin("libexample", on_load(R"(if (!getenv("ANYTHING")) abort();)"));
  EXPECT_FALSE(is_hit());
  EXPECT_TRUE(is_hit());
  EXPECT_FALSE(is_hit({"--timeout", "99"}));
  variables["ANYTHING"] = "1";
  EXPECT_EQ(query(example, {"--timeout", "99"}).code, 0);
}

TEST_F(Cache, DoesNotServeASuccessThatTheLimitsWouldNowForbid) {
  plugin("libexample", on_load("memset(malloc(150 << 20), 1, 150 << 20); usleep(400000);"));
  EXPECT_EQ(query().code, 0);
  EXPECT_EQ(diagnosis({"--memory-limit", "100"})["cause"], "out_of_memory");
  EXPECT_EQ(query().code, 0);
  EXPECT_EQ(diagnosis({"--timeout", "0.2"})["cause"], "timeout");
}

TEST_F(Cache, StoresNothingWhoseInputChangedDuringTheInspection) {
  reporting("value()", R"(rename("next.so", "lib/libdep.so"))",
            {dependency("lib/libdep.so", 1), "-Wl,-rpath," + path("lib")});
  dependency("next.so", 2);
  EXPECT_EQ(value(), 1);
  expect_cached_value(2);
}

TEST_F(Cache, HitsFromAReadOnlyCopyWithNewInodesUnderAnotherUser) {
  plugin("libexample", counting());
  become_ordinary_user();
  const Words as_user = std::exchange(launcher, {launcher.back()});
  EXPECT_EQ(archreg({"cache", "warm", "--plugin-dir", "plugins"}).code, 0);
  ASSERT_EQ(run({"sh", "-c",
                 "for d in plugins cache prefix; do [ ! -d $d ] || { mv $d old; cp -r old $d; rm "
                 "-r old; }; done; chmod -R a-w cache"})
                .code,
            0);
  launcher = as_user;
  EXPECT_TRUE(is_hit());
  EXPECT_EQ(loads(), 1);
}

TEST_F(Cache, TreatsADamagedEntryAsAMiss) {
  plugin("libexample");
  const Document expected = without_cache(answer());
  const std::string name = entries().at(0);
  const std::string whole = read(name);
  std::string edited = whole;
  edited.replace(edited.find("supports_lora"), 13, "supports_LORA");
  for (const std::string& damaged :
       {std::string(), whole.substr(0, whole.size() / 2), edited, std::string(1 << 20, '[')}) {
    write(name, damaged);
    EXPECT_THAT(reasons(), ElementsAre(HasSubstr("damaged")));
    EXPECT_EQ(without_cache(answer()), expected);
    EXPECT_TRUE(is_hit());
  }
  for (const char* replacement : {"mkfifo", "ln -s /dev/zero", "mkdir"}) {
    remove(name);
    run({"sh", "-c", replacement + (" " + name)});
    EXPECT_EQ(without_cache(answer()), expected) << replacement;
  }
}

TEST_F(Cache, ThatCannotBeWrittenIsOnlyAWarning) {
  plugin("libexample");
  const Finished unwritable = query(example, {"--cache-dir", write("file", "") + "/cache"});
  EXPECT_EQ(unwritable.code, 0);
  EXPECT_THAT(unwritable.err, HasSubstr("warning: the answer was not cached"));

  // No file may grow, as on a full disk.
  const Finished full = run({"sh", "-c",
                             "(trap '' XFSZ; ulimit -f 0; exec " + archreg_program + " query " +
                                 example + " --json --plugin-dir plugins 2>/dev/null) | cat"});
  EXPECT_EQ(full.json()["status"], "supported");
  EXPECT_THAT(text(full.json()["results"][0]["cache"]["warning"]), HasSubstr("too large"));

  become_ordinary_user();
  variables.erase("HOME");
  variables.erase("ARCHREG_CACHE_DIR");
  if (geteuid() != 0) variables["XDG_CACHE_HOME"] = "/proc";
  EXPECT_EQ(query().code, 0);
}

TEST_F(Cache, RunsOneInspectionForManyProcessesThatMissTogether) {
  plugin("libexample", counting() + on_load("usleep(200000);"));
  std::vector<std::unique_ptr<Child>> askers(64);
  for (auto& asker : askers)
    asker = start(launcher + Words{"query", example, "--plugin-dir", "plugins"});
  for (auto& asker : askers) EXPECT_EQ(asker->wait().code, 0);
  EXPECT_EQ(loads(), 1);
}

TEST_F(Cache, LetsAnotherTakeOverFromAKilledInspector) {
  plugin("libexample", counting() + on_load("if (loads == 1) pause();"));
  const Words command = launcher + Words{"query", example, "--plugin-dir", "plugins"};
  const auto first = start(command);
  ASSERT_TRUE(eventually([&] { return loads() == 1; }));
  const auto second = start(command);
  first->signal(SIGKILL);
  EXPECT_EQ(second->wait().code, 0);
  EXPECT_EQ(loads(), 2);
}

TEST_F(Cache, CommandsCountPruneAndClearOnlyItsOwnFiles) {
  for (const std::string name : {"A", "B", "C"}) plugin("lib" + name, "", named(name));
  EXPECT_EQ(archreg({"cache", "warm", "--plugin-dir", "plugins"}).code, 0);
  write("cache/notes.entry", "mine");
  const auto count = [&] { return archreg({"cache", "stats", "--json"}).json()["entries"]; };
  EXPECT_EQ(count(), 3);
  remove("plugins/libA.so");
  EXPECT_EQ(archreg({"cache", "prune", "--json"}).json()["removed"], 1);
  EXPECT_EQ(archreg({"cache", "clear", "--json"}).json()["removed"], 2);
  EXPECT_EQ(count(), 0);
  EXPECT_EQ(read("cache/notes.entry"), "mine");
}

TEST_F(Cache, StaysWithinItsSizeBound) {
  reporting(
      "1",
      R"(host->add_architecture("A"); for (int i = 0; i < 20000; ++i) host->add_to_list("A", "l", "twenty bytes of text"))");
  for (int variant = 0; variant < 6; ++variant) {
    EXPECT_EQ(query(example, {"--cache-limit", "1", "--env", "V=" + std::to_string(variant)}).code,
              0);
  }
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(Cache, GivesTheFreshAnswerAfterAnySequenceOfChanges) {
  Words dependencies{"not a library", read_whole(library("libdep.so", ""))};
  for (int value = 1; value <= 3; ++value)
    dependencies.push_back(read_whole(dependency("libdep.so", value)));
  Words plugins;
  for (const char* expression :
       {"value()", "value() + 10", "value() * (getenv(\"KNOB\") ? 2 : 3)"}) {
    reporting(expression, "host->depend_on_variable(\"KNOB\")",
              {path("libdep.so"), "-Wl,-rpath," + path("c")});
    plugins.push_back(read("plugins/libexample.so"));
  }
  const auto verdict = [&](const Words& options) {
    Document asked = answer(options);
    const Document& found = asked["diagnosis"];
    return Document{asked["status"], asked["results"][0]["capabilities"],
                    found.is_null() ? found : Document{found["cause"], found["culprit"]}};
  };
  std::mt19937 random(9);
  const auto any = [&](const Words& choices) { return choices[random() % choices.size()]; };
  std::set<Document> seen;
  for (int step = 0; step < 80; ++step) {
    const std::string folder = any({"a", "b", "c"});
    switch (random() % 7) {
      case 0:
        write("plugins/libexample.so", any(plugins));
        break;
      case 1:
        remove(folder);
        break;
      case 2:
        variables["LD_LIBRARY_PATH"] = any({"a", "a:b", "b:a", ""});
        break;
      case 3:
        if (variables.erase("KNOB") == 0) variables["KNOB"] = "1";
        break;
      default:
        write(folder + "/libdep.so", any(dependencies));
    }
    const Document cached = verdict({});
    ASSERT_EQ(cached, verdict({"--refresh", "--cache-dir", "other"})) << "step " << step;
    seen.insert(cached);
  }
  EXPECT_GT(seen.size(), 8);
}

}  // namespace
}  // namespace harness
