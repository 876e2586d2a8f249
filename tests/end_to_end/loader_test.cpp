// Causes that stop the dynamic loader.

#include <filesystem>

#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {
namespace fs = std::filesystem;

const std::string provides = "int work(void) { return 1; }";
const std::string uses = "int work(void); int use(void) { return work(); }";

class Loader : public Sandbox {
 protected:
  Document expect(const std::string& cause, const std::string& culprit, bool proven = false) {
    const Finished asked = query();
    Document found = asked.json()["diagnosis"];
    EXPECT_EQ(asked.code, 3);
    EXPECT_EQ(found["cause"], cause) << asked;
    EXPECT_EQ(found["culprit"], culprit);
    EXPECT_EQ(found["proven"], proven);
    return found;
  }

  std::string versioned(const std::string& name, const std::string& version) {
    return library(name, provides,
                   {"-Wl,--version-script=" + write("map", version + " { global: work; };")});
  }

  Words run_path(const std::string& folder) const { return {"-Wl,-rpath," + path(folder)}; }

  void make_foreign(const std::string& name) const {
    std::string bytes = read(name);
    bytes[18] = 21;  // e_machine: EM_PPC64
    write(name, bytes);
  }
};

TEST_F(Loader, NamesAMissingLibraryWhoNeedsItAndTheVersionsThatAreThere) {
  const std::string wanted = library("lib/libdep.so.11", provides);
  const std::string middle = library("lib/libmiddle.so", uses, Words{wanted, "-Wl,-rpath,$ORIGIN"});
  plugin("libexample", "", Words{middle} + run_path("lib"));
  remove("lib/libdep.so.11");
  library("lib/libdep.so.12", provides);
  const Document evidence = expect("missing_library", "libdep.so.11")["evidence"];
  EXPECT_EQ(evidence["needed_by"], middle);
  EXPECT_THAT(texts(evidence["chain"]), ElementsAre(middle, path("plugins/libexample.so")));
  EXPECT_EQ(evidence["searched"][0], path("lib"));
  EXPECT_THAT(texts(evidence["other_versions"]), ElementsAre(path("lib/libdep.so.12")));
}

TEST_F(Loader, KnowsThatARunPathIsNotInheritedAndSaysWhereTheLibraryIs) {
  const std::string middle =
      library("lib/libmiddle.so", uses, {library("lib/libdep.so", provides)});
  plugin("libexample", "", Words{middle, "-Wl,--enable-new-dtags"} + run_path("lib"));
  EXPECT_THAT(text(expect("missing_library", "libdep.so")["remedy"]),
              HasSubstr("Add " + path("lib")));
  plugin("libexample", "", Words{middle, "-Wl,--disable-new-dtags"} + run_path("lib"));
  EXPECT_EQ(query().code, 0);
}

TEST_F(Loader, NamesALibraryThatAPluginOpensItselfAndCannotDoWithout) {
  describing("libgpu",
             R"(if (!dlopen("libnot_here.so.1", RTLD_NOW)) return host->fail(dlerror()))");
  expect("missing_library", "libnot_here.so.1");
  plugin(
      "libgpu",
      on_load(
          R"(if (!dlopen("libnot_here.so.1", RTLD_NOW)) { fputs(dlerror(), stderr); exit(1); })"));
  expect("missing_library", "libnot_here.so.1");
}

TEST_F(Loader, LetsAPluginOpenLibrariesOnItsOwnRunPath) {
  library("private/libdep.so", provides);
  plugin("libexample", on_load(R"(if (!dlopen("libdep.so", RTLD_NOW)) abort();)"),
         run_path("private"));
  EXPECT_EQ(query().code, 0);
}

TEST_F(Loader, FindsAMissingSymbolsTwinOfTheOtherStringAbi) {
  const std::string dependency = library(
      "lib/libdep.so", "#include <string>\nnamespace ns { int work(std::string) { return 1; } }",
      {"-D_GLIBCXX_USE_CXX11_ABI=0", "-lstdc++"});
  plugin("libexample",
         "#include <string>\nnamespace ns { int work(std::string); } int use() { return "
         "ns::work(\"\"); }",
         Words{dependency, "-lstdc++"} + run_path("lib"));
  const Document found = expect(
      "missing_symbol",
      "ns::work(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >)");
  EXPECT_EQ(found["evidence"]["twin"], "ns::work(std::string)");
  EXPECT_EQ(found["evidence"]["twin_library"], dependency);
  EXPECT_THAT(text(found["remedy"]), HasSubstr("_GLIBCXX_USE_CXX11_ABI=0"));
}

TEST_F(Loader, NamesASymbolThatNothingDefines) {
  plugin("libexample", uses);
  EXPECT_FALSE(expect("missing_symbol", "work")["evidence"].contains("twin"));
  const std::string lazy = library("liblazy.so", uses, {"-Wl,-z,lazy"});
  plugin("libexample",
         on_load("((int (*)(void))dlsym(dlopen(\"" + lazy + "\", RTLD_LAZY), \"use\"))();"));
  EXPECT_EQ(expect("missing_symbol", "work")["evidence"]["needed_by"], lazy);
}

TEST_F(Loader, SetsTheWantedSymbolVersionAgainstThoseOffered) {
  plugin("libexample", uses, {versioned("build/libdep.so", "V2")});
  const std::string old = versioned("old/libdep.so", "V1");
  variables["LD_LIBRARY_PATH"] = path("old");
  const Document evidence = expect("symbol_version", old)["evidence"];
  EXPECT_EQ(evidence["wanted"], "V2");
  EXPECT_THAT(texts(evidence["offered"]), ElementsAre("V1"));
}

TEST_F(Loader, ProvesWhichPathEntryShadowsALibrary) {
  const std::string good = versioned("new/libdep.so", "V2");
  plugin("libexample", uses + on_load("use();"), {good});
  variables["LD_LIBRARY_PATH"] =
      path("empty") + ":" + path("old") + ":" + path("new") + ":/nowhere";
  for (const std::string fault : {"version", "crash", "text"}) {
    if (fault == "version") versioned("old/libdep.so", "V1");
    if (fault == "crash")
      library("old/libdep.so", "int work(void) { abort(); }",
              {"-Wl,--version-script=" + write("map", "V2 { global: work; };")});
    if (fault == "text") write("old/libdep.so", "not a library");
    const Document found = expect("shadowed_library", path("old/libdep.so"), true);
    EXPECT_EQ(found["evidence"]["hidden"], good) << fault;
    EXPECT_EQ(found["remedy"], "Remove " + path("old") + " from LD_LIBRARY_PATH.");
    EXPECT_EQ(answer()["results"][0]["capabilities_if_fixed"]["supports_lora"], true);
  }
}

TEST_F(Loader, SeesShadowingThatNoExperimentCanProve) {
  const std::string good = library("new/libdep.so", provides);
  const std::string old = library("old/libdep.so", "");
  plugin("libexample", uses, Words{good, library("old/libonly_here.so", "")} + run_path("new"));
  variables["LD_LIBRARY_PATH"] = path("old");
  EXPECT_EQ(expect("shadowed_library", old)["evidence"]["hidden"], good);
}

TEST_F(Loader, SaysWhatIsWrongWithAnInvalidFile) {
  const std::string name = "plugins/libexample.so";
  const std::string whole = read_whole(plugin("libexample"));
  const auto defect = [&] { return expect("invalid_binary", path(name))["evidence"]["defect"]; };
  write(name, whole.substr(0, whole.size() / 3));
  EXPECT_EQ(defect(), "truncated");
  EXPECT_EQ(answer()["status"], "failed");
  write(name, whole);
  make_foreign(name);
  EXPECT_EQ(defect(), "foreign_cpu");
  for (const char* content : {"", "version https://git-lfs.github.com/spec/v1\n", "INPUT(-lfoo)"}) {
    write(name, content);
    EXPECT_EQ(defect(), "not_elf");
  }
  EXPECT_EQ(answer()["status"], "undetermined");
  program(name, "int main(void) {}");
  EXPECT_EQ(defect(), "not_shared");
  remove(name);
  fs::create_symlink("gone.so", path(name));
  EXPECT_EQ(defect(), "dangling_link");
}

TEST_F(Loader, SaysWhatThisUserCannotRead) {
  const std::string file = plugin("libexample");
  become_ordinary_user();
  fs::permissions(file, fs::perms::none);
  EXPECT_EQ(expect("invalid_binary", file)["evidence"]["defect"], "unreadable");
  fs::permissions(path("plugins"), fs::perms::none);
  expect("unreadable_folder", path("plugins"));
}

TEST_F(Loader, BlamesAnInvalidDependencyAndNotThePlugin) {
  const std::string dependency = library("lib/libdep.so", provides);
  const std::string whole = read_whole(dependency);
  plugin("libexample", uses, Words{dependency} + run_path("lib"));
  for (const std::size_t size : {30, 600, 5000, 9000}) {
    write("lib/libdep.so", whole.substr(0, size));
    EXPECT_EQ(expect("invalid_binary", dependency)["evidence"]["defect"], "truncated") << size;
  }
  write("lib/libdep.so", whole);
  make_foreign("lib/libdep.so");
  EXPECT_EQ(expect("invalid_binary", dependency)["evidence"]["defect"], "foreign_cpu");
}

TEST_F(Loader, NamesTheLibraryWhoseExecutableStackIsRefused) {
  const std::string file = plugin("libexample", "", {"-Wl,-z,execstack"});
  // What SELinux does, and glibc itself from 2.41.
  launcher = Words{program("refuse", R"(
      #include <linux/filter.h>
      #include <linux/seccomp.h>
      #include <sys/prctl.h>
      #include <sys/syscall.h>
      int main(int n, char** words) {
        struct sock_filter rules[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mprotect, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 32), BPF_JUMP(BPF_JMP | BPF_JSET, PROT_EXEC, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 13), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules});
        execv(words[1], words + 1);
      })")} + launcher;
  EXPECT_EQ(expect("invalid_binary", file)["evidence"]["defect"], "executable_stack");
}

TEST_F(Loader, SaysUnknownAndShowsTheMessageWhereItCannotConfirmACause) {
  plugin("libexample", "__thread char big[1 << 20]; char* use(void) { return big; }",
         {"-ftls-model=initial-exec"});
  const Document found = diagnosis();
  EXPECT_EQ(found["cause"], "unknown");
  EXPECT_EQ(found["culprit"], nullptr);
  EXPECT_THAT(text(found["evidence"]["loader_error"]), HasSubstr("static TLS"));
}

TEST_F(Loader, ExplainsAnyLibrary) {
  const std::string backend = library("libbackend.so", uses, {library("lib/libdep.so", provides)});
  EXPECT_EQ(archreg({"inspect", backend, "--json"}).json()["diagnosis"]["cause"],
            "missing_library");
  variables["LD_LIBRARY_PATH"] = path("lib");
  EXPECT_EQ(archreg({"inspect", backend, "--json"}).json()["diagnosis"]["cause"], "not_a_plugin");
  const std::string linked =
      library("liblinked.so", "", Words{plugin("libexample")} + run_path("plugins"));
  EXPECT_EQ(archreg({"inspect", linked, "--json"}).json()["diagnosis"]["cause"], "not_a_plugin");
}

TEST_F(Loader, NamesWhatARealGpuLibraryLacks) {
  const std::string provider =
      installed_engine("onnxruntime-gpu/onnxruntime/capi/libonnxruntime_providers_cuda.so");
  REQUIRE_PRESENT(!provider.empty(), "ONNX Runtime's CUDA provider, from tools/install-engines");
  if (run({"sh", "-c", "ldd " + provider + " | grep 'libcu.*not found'"}).code != 0)
    GTEST_SKIP() << "CUDA is installed";
  const Document found = archreg({"inspect", provider, "--json"}).json()["diagnosis"];
  EXPECT_EQ(found["cause"], "missing_library");
  EXPECT_THAT(text(found["culprit"]), testing::StartsWith("libcu"));
  EXPECT_EQ(found["evidence"]["needed_by"], provider);
}

}  // namespace
}  // namespace harness
