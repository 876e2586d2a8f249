// Causes that lie around the plugin: preloads, variables and the crypto policy.

#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {

const std::string double_free = "static void* block;" +
                                on_load("puts(\"tracer on\"); block = malloc(2000); malloc(9);") +
                                on_exit("free(block); free(block);");

class Preloads : public Sandbox {
 protected:
  std::string bystander(const std::string& name) {
    return library(name, on_load("fputs(\"error!\\n\", stderr);"));
  }
};

TEST_F(Preloads, ThatDoubleFreeAtExitLeaveTheAnswerStanding) {
  plugin("libexample");
  const std::string tracer = library("libtracer.so", double_free);
  variables["LD_PRELOAD"] = tracer;
  for (int round = 0; round < 2; ++round) {
    const Finished asked = query();
    EXPECT_EQ(asked.code, 0);
    EXPECT_EQ(asked.err, "");
    EXPECT_EQ(asked.json()["status"], "supported");
    const Document found = asked.json()["diagnosis"];
    EXPECT_EQ(found["cause"], "preload");
    EXPECT_EQ(found["severity"], "warning");
    EXPECT_EQ(found["culprit"], tracer);
    EXPECT_EQ(found["proven"], true);
    EXPECT_EQ(found["phase"], "exit");
    EXPECT_EQ(found["evidence"]["signal"], "SIGABRT");
    EXPECT_THAT(texts(found["evidence"]["preload"]), ElementsAre(tracer));
    EXPECT_THAT(text(found["evidence"]["stderr"]), HasSubstr("double free"));
  }
  variables.erase("LD_PRELOAD");
  EXPECT_EQ(diagnosis(), nullptr);
}

TEST_F(Preloads, AreNarrowedToTheGuiltyOneHoweverItFails) {
  plugin("libexample");
  variables["LD_LIBRARY_PATH"] = root;
  variables["LD_PRELOAD"] =
      bystander("liba.so") + " libguilty.so:libabsent.so " + bystander("libb.so");
  for (const std::string& code :
       {on_load("*(volatile int*)0 = 1;"), on_load("_exit(0);"), on_load("pause();"),
        // It only sets a trap, so its own code is on no stack.
        on_load(
            "mprotect((void*)((long)dlsym(RTLD_NEXT, \"dlinfo\") & -4096), 4096, PROT_READ);")}) {
    const std::string guilty = library("libguilty.so", code);
    const Document asked = answer({"--timeout", "0.5"});
    EXPECT_EQ(asked["status"], "failed");
    EXPECT_EQ(asked["diagnosis"]["cause"], "preload") << code;
    EXPECT_EQ(asked["diagnosis"]["culprit"], guilty);
    EXPECT_EQ(asked["diagnosis"]["proven"], true);
    EXPECT_THAT(texts(asked["diagnosis"]["evidence"]["preload_not_found"]),
                ElementsAre("libabsent.so"));
    EXPECT_EQ(asked["results"][0]["capabilities"], Document::object());
    EXPECT_EQ(asked["results"][0]["capabilities_if_fixed"]["supports_lora"], true);
  }
}

TEST_F(Preloads, AreBothNamedWhenEachCrashes) {
  plugin("libexample");
  const Words guilty{library("liba.so", on_exit("abort();")),
                     library("libb.so", on_exit("abort();"))};
  variables["LD_PRELOAD"] = guilty[0] + ":" + bystander("libc1.so") + ":" + guilty[1];
  EXPECT_THAT(texts(diagnosis()["evidence"]["culprits"]),
              testing::UnorderedElementsAreArray(guilty));
}

TEST_F(Preloads, AreNotBlamedForBeingOnThePluginsStack) {
  const std::string file = plugin("libexample", on_load("void* p = malloc(9); free(p); free(p);"));
  variables["LD_PRELOAD"] =
      library("libhook.so", "void __libc_free(void*); void free(void* p) { __libc_free(p); }");
  for (const Words& options : {Words{}, {"--experiment-budget", "0"}}) {
    const Document found = diagnosis(options);
    EXPECT_EQ(found["cause"], "crash");
    EXPECT_EQ(found["culprit"], file);
  }
}

TEST_F(Preloads, AreNeverProvenGuiltyOfAFlakyCrash) {
  variables["LD_PRELOAD"] = bystander("liba.so");
  for (const std::string when :
       {"loads == 1", "loads % 2 == 1", "loads % 3 != 2", "loads == 1 || loads == 3"}) {
    remove("loads");
    plugin("libexample", counting() + on_load("if (" + when + ") abort();"));
    const Document found = diagnosis();
    EXPECT_EQ(found["cause"], "crash") << when;
    EXPECT_EQ(found["proven"], false) << when;
  }
}

TEST_F(Preloads, CostNoExtraRunWhenAllIsWellOrThereIsNoBudget) {
  variables["LD_PRELOAD"] = bystander("liba.so");
  plugin("libexample", counting());
  EXPECT_EQ(query().code, 0);
  EXPECT_EQ(loads(), 1);
  variables["LD_PRELOAD"] = library("libtracer.so", double_free);
  const Document found = diagnosis({"--experiment-budget", "0"});
  EXPECT_EQ(loads(), 2);
  EXPECT_EQ(found["cause"], "preload");
  EXPECT_EQ(found["proven"], false);
}

TEST_F(Preloads, StayUnprovenWhenTheBudgetRunsOut) {
  plugin("libexample");
  variables["LD_PRELOAD"] = library("libhang.so", on_load("pause();"));
  const Document found = diagnosis({"--timeout", "1", "--experiment-budget", "0.5"});
  EXPECT_EQ(found["proven"], false);
  EXPECT_THAT(texts(found["evidence"]["experiments"]), Contains(HasSubstr("ran out")));
}

using Variable = Sandbox;

TEST_F(Variable, IsProvenWithAValueThatWorks) {
  plugin("libexample", on_load(R"(const char* layer = getenv("MKL_THREADING_LAYER");
      if (!layer || strcmp(layer, "GNU")) { fputs("MKL_THREADING_LAYER=INTEL is incompatible with libgomp; see HOME\n", stderr); exit(1); })"));
  variables["MKL_THREADING_LAYER"] = "INTEL";
  const Document found = diagnosis();
  EXPECT_EQ(found["cause"], "environment");
  EXPECT_EQ(found["culprit"], "MKL_THREADING_LAYER");
  EXPECT_EQ(found["proven"], true);
  EXPECT_EQ(found["remedy"], "Set MKL_THREADING_LAYER=GNU.");
  EXPECT_EQ(query(example, {"--env", "MKL_THREADING_LAYER=GNU"}).code, 0);
}

TEST_F(Variable, IsNotBlamedForBeingMentioned) {
  plugin("libexample",
         on_load(R"(fputs("MKL_THREADING_LAYER=INTEL is incompatible\n", stderr); abort();)"));
  variables["MKL_THREADING_LAYER"] = "INTEL";
  EXPECT_EQ(diagnosis()["cause"], "crash");
}

TEST_F(Variable, UserIsAskedForWhereTheUidHasNoName) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can take a uid with no passwd entry";
  plugin("libexample", "#include <pwd.h>\n" +
                           on_load(R"(if (!getenv("USER")) puts(getpwuid(getuid())->pw_name);)"));
  become_ordinary_user();
  const Document found = diagnosis();
  EXPECT_EQ(found["cause"], "environment");
  EXPECT_EQ(found["culprit"], "USER");
}

class CryptoPolicy : public Sandbox {
 protected:
  Document diagnose(const std::string& body, const Words& options = {}) {
    const std::string caller =
        library("libcaller.so",
                "#include <openssl/evp.h>\nvoid checksum(void) { unsigned char d[64];" + body + "}",
                {"-lcrypto"});
    plugin("libexample", "void checksum(void);" + on_load("checksum();"),
           {caller, "-Wl,-rpath," + root});
    return diagnosis(options);
  }
};

TEST_F(CryptoPolicy, NamesTheObjectThatAskedForMd5) {
  variables["OPENSSL_CONF"] = policy_without_md5();
  for (
      const std::string body :
      {R"(if (!EVP_MD_fetch(0, "MD5", 0)) abort();)",
       R"(if (!EVP_Digest("", 0, d, 0, EVP_md5(), 0)) { fputs("digest failed\n", stderr); exit(1); })",
       R"(EVP_MD_CTX* c = EVP_MD_CTX_new(); if (!EVP_DigestInit_ex(c, EVP_MD_fetch(0, "md5", 0), 0)) abort();)"}) {
    for (const char* ptrace : {"true", "false"}) {
      const Document found = diagnose(body, {"--ptrace", ptrace});
      EXPECT_EQ(found["cause"], "fips_blocked") << body;
      EXPECT_EQ(found["culprit"], path("libcaller.so"));
      EXPECT_EQ(found["proven"], false);
      EXPECT_THAT(text(found["summary"]), testing::StartsWith("checksum in "));
      EXPECT_THAT(text(found["remedy"]), HasSubstr("SHA-256"));
    }
  }
  variables.erase("OPENSSL_CONF");
  EXPECT_EQ(diagnosis(), nullptr);
}

TEST_F(CryptoPolicy, IsNotBlamedWithoutARefusalThatMattered) {
  variables["OPENSSL_CONF"] = policy_without_md5();
  for (const std::string body :
       {R"(fputs("EVP_DigestInit_ex: MD5 disabled for FIPS\n", stderr); abort();)",
        R"(if (!EVP_MD_fetch(0, "MD5", 0)) EVP_MD_fetch(0, "SHA256", 0); abort();)",
        R"(EVP_MD_fetch(0, "MD5", 0); *(volatile int*)0 = 1;)",
        R"(EVP_MD_fetch(0, "MD5", 0); fputs("no GPU found\n", stderr); abort();)"}) {
    EXPECT_EQ(diagnose(body)["cause"], "crash") << body;
  }
}

}  // namespace
}  // namespace harness
