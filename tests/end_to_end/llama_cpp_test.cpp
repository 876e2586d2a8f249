#include "tests/harness/sandbox.hpp"

namespace harness {
namespace {

class LlamaCpp : public Sandbox {
 protected:
  Finished ask(const std::string& engine, const std::string& name) const {
    return archreg({"query", name, "--json", "--engine", "llama.cpp=" + engine});
  }

  std::string older = installed_engine("llama.cpp-6191/lib/libllama.so");
  std::string newer = installed_engine("llama.cpp-9222/lib/libllama.so");
};

#define REQUIRE_BUILDS() \
  REQUIRE_PRESENT(!older.empty() && !newer.empty(), "llama.cpp, from tools/install-engines")

TEST_F(LlamaCpp, AnswersForTheBuildThatIsInstalled) {
  REQUIRE_BUILDS();
  EXPECT_EQ(ask(older, "qwen3next").code, 1);
  const Finished supported = ask(newer, "qwen3next");
  EXPECT_EQ(supported.code, 0);
  EXPECT_EQ(supported.json()["results"][0]["capabilities"],
            (Document{{"is_diffusion", false}, {"is_hybrid", true}, {"is_recurrent", false}}));
  EXPECT_EQ(ask(older, "mamba").json()["results"][0]["capabilities"]["is_recurrent"], true);
  EXPECT_EQ(ask(newer, "gptoss").json()["suggestions"][0], "gpt-oss");
}

TEST_F(LlamaCpp, LeavesOutNamesThatTheBuildRejects) {
  REQUIRE_BUILDS();
  for (const char* name : {"clip", "gptj", "(unknown)"})
    EXPECT_EQ(ask(newer, name).code, 1) << name;
  EXPECT_EQ(ask(older, "gptj").code, 1);
  for (const auto& [engine, count] : {std::pair(older, 87), {newer, 124}}) {
    const Document list = archreg({"list", "--json", "--engine", "llama.cpp=" + engine}).json();
    EXPECT_EQ(list["architectures"].size(), count);
    EXPECT_THAT(list["failures"], IsEmpty());
  }
}

TEST_F(LlamaCpp, StartsNoProcessOnASecondRun) {
  REQUIRE_BUILDS();
  install();
  EXPECT_EQ(ask(newer, "llama").code, 0);
  remove("prefix/libexec/archreg/archreg-supervisor");
  EXPECT_EQ(ask(newer, "qwen3").code, 0);
}

TEST_F(LlamaCpp, IsFoundOnPathOrByItsPrefix) {
  REQUIRE_BUILDS();
  EXPECT_EQ(ask(installed_engine("llama.cpp-9222"), "qwen3next").code, 0);
  variables["PATH"] = installed_engine("llama.cpp-6191/bin");
  EXPECT_EQ(archreg({"query", "llama", "--json"}).json()["results"][0]["plugin"], "llama.cpp");
}

TEST_F(LlamaCpp, ThatCannotBeReadIsUndeterminedWithTheReason) {
  const std::string api = R"(
      typedef struct { char bytes[72]; } params;
      params llama_model_default_params(void) { return (params){0}; }
      void llama_log_set(void* f, void* c) {}
      void llama_model_free(void* m) {}
      void* llama_model_load_from_file(const char* path, params p) { return LOADED; })";
  const std::vector<std::pair<std::string, std::string>> builds{
      {library("empty/libllama.so", ""), "not a libllama"},
      {library("never/libllama.so", api, {"-DLOADED=0"}), "loads no trial model"},
      {library("always/libllama.so", api, {"-DLOADED=path"}), "made-up architecture"},
      {library("gpu/libllama.so", "", {library("libggml-cuda.so", "")}), "libggml-cuda.so"},
      {write("text/libllama.so", "text"), "text file"}};
  for (const auto& [engine, reason] : builds) {
    const Finished asked = ask(engine, "llama");
    EXPECT_EQ(asked.code, 3);
    EXPECT_EQ(asked.json()["status"], "undetermined");
    EXPECT_THAT(text(asked.json()["diagnosis"]["summary"]), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace harness
