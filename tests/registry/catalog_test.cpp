#include "registry/catalog/catalog.hpp"

#include <random>

#include "registry/cache/entry.hpp"
#include "support/error.hpp"
#include "support/packing.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {
using Outcome = Inspection::Outcome;

PluginState state(const std::string& id, Outcome outcome, const Strings& names,
                  const Values& capabilities = {}) {
  Inspection inspection{.outcome = outcome,
                        .has_every_name = outcome == Outcome::described || !names.empty()};
  for (const std::string& name : names)
    inspection.architectures[name].description.capabilities = capabilities;
  if (outcome != Outcome::described) inspection.diagnosis = Diagnosis{.culprit = id};
  return {{.id = id}, std::make_shared<const Inspection>(inspection)};
}

TEST(CatalogAnswer, IsTheFirstStatusThatAnyPluginGivesInAnyOrder) {
  const std::vector<std::pair<PluginState, Status>> kinds{
      {state("good", Outcome::described, {"A"}), Status::supported},
      {state("broken", Outcome::broken, {"A"}), Status::failed},
      {state("nameless", Outcome::broken, {}), Status::undetermined},
      {state("elsewhere", Outcome::broken, {"B"}), Status::unsupported},
      {state("other", Outcome::described, {"B"}), Status::unsupported},
      {state("declining", Outcome::declined, {"A"}), Status::unsupported}};
  std::mt19937 random(8);
  for (unsigned set = 1; set < 64; ++set) {
    std::vector<PluginState> plugins{state("library", Outcome::not_a_plugin, {})};
    Status expected = Status::unsupported;
    for (unsigned bit = 0; bit < kinds.size(); ++bit) {
      if (((set >> bit) & 1) == 0) continue;
      plugins.push_back(kinds[bit].first);
      expected = std::min(expected, kinds[bit].second);
    }
    std::ranges::shuffle(plugins, random);
    const Catalog catalog(plugins);
    const Answer answer = catalog.answer({"A"});
    ASSERT_EQ(answer.status, expected) << set;
    ASSERT_FALSE(expected == Status::supported && answer.diagnosis) << set;
  }
}

TEST(CatalogAnswer, IsUndeterminedWithNoPlugins) {
  EXPECT_EQ(Catalog({}).answer({"A"}).status, Status::undetermined);
  EXPECT_EQ(Catalog({state("library", Outcome::not_a_plugin, {})}).answer({"A"}).status,
            Status::undetermined);
}

TEST(CatalogAnswer, TellsAFalseCapabilityFromAnUntoldOne) {
  const Catalog catalog(
      {state("p", Outcome::described, {"A"},
             {{"yes", true}, {"no", false}, {"null", {}}, {"n", 8}, {"list", Strings{"x"}}})});
  const auto status = [&](const Strings& required) {
    return catalog.answer({"A", required}).status;
  };
  EXPECT_EQ(status({"yes", "n", "n=8", "list=x", "no=false"}), Status::supported);
  for (const char* unmet : {"no", "n=9", "list=y"})
    EXPECT_EQ(status({"yes", unmet}), Status::unsupported);
  for (const char* untold : {"null", "absent"}) EXPECT_EQ(status({untold}), Status::undetermined);
  EXPECT_EQ(status({"absent", "no"}), Status::unsupported);
}

TEST(CatalogAnswer, NeedsOnePluginToHaveEveryRequiredCapability) {
  const Catalog catalog({state("p", Outcome::described, {"A"}, {{"x", true}, {"y", false}}),
                         state("q", Outcome::described, {"A"}, {{"x", false}, {"y", true}})});
  EXPECT_EQ(catalog.answer({"A", {"y"}}).results.at(0).source->plugin.id, "q");
  EXPECT_EQ(catalog.answer({"A", {"x", "y"}}).status, Status::unsupported);
  EXPECT_EQ(catalog.answer({"A", {"y"}, "p"}).status, Status::unsupported);
  EXPECT_THROW(catalog.answer({"A", {}, "r"}), UsageError);
}

TEST(CacheEntry, IsNeverBelievedOnceAnyByteIsChangedOrCut) {
  const std::string bytes =
      encode_entry({.path = "/p\xff",
                    .inputs = {{"/i"}},
                    .inspection = state("p", Outcome::broken, {"A"}, {{"n", 1.5}}).inspection});
  const auto whole = decode_entry(bytes);
  ASSERT_TRUE(whole);
  EXPECT_EQ(whole->path, "/p\xff");
  EXPECT_EQ(whole->inspection->architectures.at("A").description.capabilities.at("n"), Value(1.5));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] ^ 1);
    ASSERT_FALSE(decode_entry(changed)) << at;
    ASSERT_FALSE(decode_entry(bytes.substr(0, at))) << at;
  }
}

struct Older {
  std::string name;
  int count = 7;
};
struct Newer {
  std::string name;
  Strings added{"default"};
  int count = 0;
  std::optional<Older> also_added;
};
ARCHREG_PACKED(Older, Field{1, it.name}, Field{3, it.count})
ARCHREG_PACKED(Newer, Field{1, it.name}, Field{2, it.added}, Field{3, it.count},
               Field{4, it.also_added})

TEST(CacheFormat, IsReadByVersionsWithFewerOrMoreFields) {
  const std::vector<Newer> written{{"a", {std::string(300, 'x')}, 1, Older{"b"}}, {"c", {}, 2}};
  const auto by_older = unpack<std::vector<Older>>(pack(written)).value();
  ASSERT_EQ(by_older.size(), 2);
  EXPECT_EQ(by_older[1].name + std::to_string(by_older[0].count), "c1");
  const Newer by_newer = unpack<Newer>(pack(Older{"d", 4})).value();
  EXPECT_EQ(by_newer.name + std::to_string(by_newer.count), "d4");
  EXPECT_THAT(by_newer.added, ElementsAre("default"));
}

TEST(CacheEntry, OfAFailureExpiresAlsoWhenTheClockJumpsBack) {
  constexpr std::int64_t minute = 60'000'000'000;
  EXPECT_FALSE((Entry{.failure_terms =
                          FailureTerms{.created = clock_now() - minute, .lifetime = 5 * minute}})
                   .has_expired());
  EXPECT_TRUE((Entry{.failure_terms =
                         FailureTerms{.created = clock_now() - 6 * minute, .lifetime = 5 * minute}})
                  .has_expired());
  EXPECT_TRUE((Entry{.failure_terms =
                         FailureTerms{.created = clock_now() + minute, .lifetime = 5 * minute}})
                  .has_expired());
  EXPECT_FALSE(Entry{}.has_expired());
}

}  // namespace
}  // namespace archreg
