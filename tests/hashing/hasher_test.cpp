#include "hashing/hasher.hpp"

#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

using Hashing = Sandbox;

TEST_F(Hashing, GivesThePublishedDigests) {
  if (!crypto_policy().allows_md5) GTEST_SKIP() << "this host blocks MD5";
  EXPECT_EQ(Hasher("md5").digest("abc"), "900150983cd24fb0d6963f7d28e17f72");
  EXPECT_EQ(Hasher("sha256").digest("abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(Hasher("xxh3").digest(""), "99aa06d3014798d86001c324468d497f");
}

TEST_F(Hashing, DigestsAFileAsItsBytes) {
  const std::string content = std::string(100000, 'x') + "end";
  for (const char* algorithm : {"auto", "xxh3"}) {
    const Hasher hasher(algorithm);
    EXPECT_EQ(hasher.digest_file(write("file", content)), hasher.digest(content));
    EXPECT_FALSE(hasher.digest_file(path("absent")));
    EXPECT_FALSE(hasher.digest_file(root));
  }
}

// OpenSSL reads its policy once in a process, so these go through the program.
TEST_F(Hashing, PicksTheFirstAlgorithmThatThePolicyAllows) {
  plugin("libexample");
  const std::vector<std::tuple<std::string, std::string, std::size_t>> policies{
      {write("empty.cnf", ""), "md5", 32},
      {policy_without_md5(), "sha256", 64},
      {policy_without_digests(), "xxh3", 32}};
  for (const auto& [file, algorithm, digits] : policies) {
    variables["OPENSSL_CONF"] = file;
    const Document cache = answer()["results"][0]["cache"];
    EXPECT_EQ(cache["algorithm"], algorithm);
    EXPECT_EQ(text(cache["key"]).size(), digits);
    EXPECT_EQ(cache["hit"], false);
    EXPECT_TRUE(is_hit());
  }
}

TEST_F(Hashing, RefusesToForceABlockedAlgorithm) {
  plugin("libexample");
  variables["OPENSSL_CONF"] = policy_without_md5();
  const Finished forced = query(example, {"--hash", "md5"});
  EXPECT_EQ(forced.code, 2);
  EXPECT_THAT(text(forced.json()["error"]), HasSubstr("no_md5.cnf) blocks MD5"));
  EXPECT_EQ(query(example, {"--hash", "xxh3"}).code, 0);
  variables["OPENSSL_CONF"] = policy_without_digests();
  EXPECT_THAT(query(example, {"--hash", "sha256"}).err, HasSubstr("blocks SHA-256"));
}

}  // namespace
}  // namespace archreg
