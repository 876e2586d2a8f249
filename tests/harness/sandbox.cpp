#include "tests/harness/sandbox.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace harness {
namespace fs = std::filesystem;

std::string text(const Document& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Words texts(const Document& values) {
  Words words;
  for (const Document& value : values) words.push_back(text(value));
  return words;
}

std::string on_load(const std::string& body) {
  return "__attribute__((constructor)) static void on_load(void) {" + body + "}\n";
}

std::string on_exit(const std::string& body) {
  return "__attribute__((destructor)) static void finalize(void) {" + body + "}\n";
}

std::string installed_engine(const std::string& relative_path) {
  const char* folder = getenv("ARCHREG_ENGINES_DIR");
  const char* home = getenv("HOME");
  const std::string fallback = std::string(home != nullptr ? home : "") + "/.cache/archreg-engines";
  const std::string path = (folder != nullptr ? folder : fallback) + "/" + relative_path;
  std::error_code ignored;
  return fs::exists(path, ignored) ? path : "";
}

Sandbox::Sandbox() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  root = "/tmp/archreg-test-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) throw std::runtime_error("cannot create " + root);
  fs::permissions(root, fs::perms::all);
  fs::create_directory(path("plugins"));
  variables = {{"PATH", "/usr/local/bin:/usr/bin:/bin"},
               {"HOME", root},
               {"ARCHREG_CONFIG", "/dev/null"},
               {"ARCHREG_CACHE_DIR", path("cache")}};
}

Sandbox::~Sandbox() {
  const auto is_childless = [] { return waitpid(-1, nullptr, WNOHANG | __WALL) < 0; };
  if (!eventually(is_childless, 10)) {
    for (const pid_t pid : children_of(getpid())) {
      ADD_FAILURE() << "left running: " << read_whole("/proc/" + std::to_string(pid) + "/cmdline");
      kill(pid, SIGKILL);
    }
  }
  std::error_code ignored;
  for (auto& entry : fs::directory_iterator(root, ignored)) {
    if (!entry.is_symlink())
      fs::permissions(entry, fs::perms::owner_all, fs::perm_options::add, ignored);
  }
  fs::remove_all(root, ignored);
}

std::string Sandbox::write(const std::string& name, const std::string& content) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

void Sandbox::remove(const std::string& name) const { fs::remove_all(path(name)); }

std::string Sandbox::compile(const std::string& name, const std::string& code, const Words& flags) {
  std::string headers;
  for (const char* header : {"dlfcn", "fcntl", "pthread", "signal", "stdio", "stdlib", "string",
                             "sys/mman", "sys/wait", "unistd"}) {
    headers += std::string("#include <") + header + ".h>\n";
  }
  const bool is_cxx = std::ranges::count(flags, "-lstdc++") > 0;
  const std::string source =
      write("sources/" + std::to_string(++sources_) + (is_cxx ? ".cpp" : ".c"), headers + code);
  const Finished compiler =
      Child(
          Words{"cc", "-w", "-D_GNU_SOURCE", "-I", std::string(SOURCE_FOLDER) + "/plugins/include",
                "-Wl,--no-as-needed", "-o", path("sources/output"), source} +
              flags,
          {{"PATH", variables["PATH"]}}, root)
          .wait();
  if (compiler.code != 0) throw std::runtime_error("cannot compile " + name + ": " + compiler.err);
  fs::create_directories(fs::path(path(name)).parent_path());
  fs::rename(path("sources/output"), path(name));
  return path(name);
}

std::string Sandbox::library(const std::string& name, const std::string& code, const Words& flags) {
  const std::string soname = fs::path(name).filename();
  return compile(name, code, Words{"-shared", "-fPIC", "-Xlinker", "-soname=" + soname} + flags);
}

std::string Sandbox::program(const std::string& name, const std::string& code, const Words& flags) {
  return compile(name, code, flags);
}

std::string Sandbox::plugin(const std::string& name, const std::string& code, const Words& flags) {
  return library("plugins/" + name + ".so", code,
                 Words{SOURCE_FOLDER "/plugins/example/example.c"} + flags);
}

std::string Sandbox::describing(const std::string& name, const std::string& body,
                                const std::string& code, const Words& flags) {
  return library("plugins/" + name + ".so",
                 "#include <archreg/plugin.h>\n" + code +
                     "\nstatic int describe(const archreg_host* host) {" + body +
                     "; return 0; }\nARCHREG_PLUGIN(describe)\n",
                 flags);
}

Words Sandbox::named(const std::string& architecture) {
  return {"-DEXAMPLE_ARCHITECTURE=\"" + architecture + "\""};
}

std::string Sandbox::counting() const {
  return "static int loads;\n"
         "__attribute__((constructor(101))) static void count(void) {"
         "  int file = open(\"" +
         path("loads") +
         "\", O_WRONLY | O_CREAT | O_APPEND, 0666);"
         "  write(file, \"x\", 1); loads = lseek(file, 0, SEEK_CUR); close(file); }\n";
}

std::unique_ptr<Child> Sandbox::start(const Words& command) const {
  return std::make_unique<Child>(command, variables, root);
}

Finished Sandbox::query(const std::string& name, const Words& options) const {
  return archreg(Words{"query", name, "--json", "--plugin-dir", path("plugins")} + options);
}

bool Sandbox::is_hit(const Words& options) const {
  return answer(options).at("results").at(0).at("cache").at("hit");
}

std::string Sandbox::install() {
  const Finished installer =
      run({CMAKE_PROGRAM, "--install", BUILD_FOLDER, "--prefix", path("staged")});
  if (installer.code != 0) throw std::runtime_error("cannot install: " + installer.err);
  fs::rename(path("staged"), path("prefix"));  // A prefix must work wherever it is moved.
  launcher = {path("prefix/bin/archreg")};
  return path("prefix");
}

void Sandbox::become_ordinary_user() {
  if (geteuid() != 0) return;
  install();
  launcher = Words{"setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"} + launcher;
}

std::string Sandbox::policy_without_md5() {
  const std::string provider = library(
      "policy/no_md5.so", "", {SOURCE_FOLDER "/tests/harness/no_md5_provider.c", "-lcrypto"});
  return write("policy/no_md5.cnf",
               "openssl_conf = init\n[init]\nproviders = providers\nalg_section = algorithms\n"
               "[algorithms]\ndefault_properties = fips=yes\n"
               "[providers]\nonly = only\n[only]\nactivate = 1\nmodule = " +
                   provider + "\n");
}

std::string Sandbox::policy_without_digests() const {
  return write("policy/base.cnf",
               "openssl_conf = init\n[init]\nproviders = providers\n"
               "[providers]\nbase = base\n[base]\nactivate = 1\n");
}

Document without_cache(Document answer) {
  answer.erase("validated_at");
  for (const char* list : {"results", "plugins", "architectures"}) {
    if (!answer.contains(list)) continue;
    for (Document& item : answer[list]) {
      item.erase("cache");
      item = without_cache(item);
    }
  }
  return answer;
}

}  // namespace harness
