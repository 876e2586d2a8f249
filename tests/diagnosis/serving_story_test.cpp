#include "diagnosis/serving_story.hpp"

#include <gmock/gmock.h>

namespace archreg {
namespace {

// Records are written with | between their fields.
ServingReport seen(const Strings& records) {
  ServingReport report;
  for (const std::string& record : records)
    report.add(Record("serving\t" + replace_all(record, " | ", "\t")));
  return report;
}

TEST(ServingStory, NamesEachFault) {
  struct Row {
    Strings records;
    Cause cause;
    Strings words;
    bool needs_chat = true;
  };
  const std::vector<Row> rows{
      {{"template | m/chat_template.jinja", "request | plain | failed | no\\n  end | 6"},
       Cause::invalid_template,
       {"m/chat_template.jinja", "line 6: no end."}},
      {{"request | plain | refused | Roles must alternate"}, Cause::invalid_template, {"raises"}},
      {{"request | plain | empty"}, Cause::invalid_template, {"user's words"}},
      {{"request | plain | unbounded | 5 s"}, Cause::invalid_template, {"does not finish"}},
      {{"request | plain | rendered", "request | system | failed | 'x' is undefined"},
       Cause::invalid_template,
       {"system message"}},
      {{"request | history | failed | undefined"}, Cause::invalid_template, {"second turn"}},
      {{"request | tools | refused | No tools"}, Cause::invalid_template, {"with tools"}},
      {{"serves | completions", "asks | --reasoning-parser"},
       Cause::invalid_template,
       {"--reasoning-parser", "no chat template"}},
      {{"embeddings | 100", "token | prompt | 100 | <turn>"},
       Cause::tokenizer_mismatch,
       {"<turn> (id 100)", "only 100"}},
      {{"embeddings | 100", "token | text | 150 | word"},
       Cause::tokenizer_mismatch,
       {"word (id 150)"},
       false},
      {{"embeddings | 100", "token | turn_end | 101 | <end>", "token | stop | 101 | <end>"},
       Cause::tokenizer_mismatch,
       {"<end> (id 101)", "only 100"}},
      {{"token | turn_end | 2 | <end>", "token | next_turn | 1 | <go>", "token | stop | 0 | </s>"},
       Cause::tokenizer_mismatch,
       {"<end> (id 2)", "only at </s> (id 0)"}},
      {{"token | turn_end | -1 | <eot>", "token | stop | -1 | ###"},
       Cause::tokenizer_mismatch,
       {"<eot>, which is no token", "only at ###"}},
      {{"embeddings | 100", "vocabulary | 50", "token | stop | 99"},
       Cause::tokenizer_mismatch,
       {"has 50 tokens", "id 99"},
       false},
      {{"probe | --middleware a | KeyError"}, Cause::invalid_argument, {"each request"}, false},
      {{"argument | --parser a | no token | b or c"},
       Cause::invalid_argument,
       {"With --parser a", "use b or c"}},
      {{"defaults | m/generation_config.json | top_p is 0"},
       Cause::invalid_config,
       {"m/generation_config.json", "top_p is 0"}},
      {{"adapter | a | no such module"},
       Cause::weights_mismatch,
       {"first request for the adapter a: no such module"},
       false},
      {{"adapter | a | its rank is 64 | --max-rank 16 | 64 or more"},
       Cause::invalid_argument,
       {"--max-rank 16, use 64 or more"},
       false},
  };
  for (const Row& row : rows) {
    SCOPED_TRACE(join(row.records, "; "));
    const std::vector<Diagnosis> faults = serving_faults(seen(row.records));
    ASSERT_EQ(faults.size(), 1);
    EXPECT_EQ(faults[0].cause, row.cause);
    EXPECT_EQ(needs_chat(faults[0]), row.needs_chat);
    for (const std::string& word : row.words)
      EXPECT_THAT(faults[0].summary + " " + faults[0].remedy, testing::HasSubstr(word));
  }
}

TEST(ServingStory, RaisesNoFalseAlarm) {
  const std::vector<std::pair<Strings, std::size_t>> rows{
      {{"serves | completions"}, 0},
      {{"serves | other", "asks | --reasoning-parser"}, 0},
      {{"request | system | refused | System role not supported"}, 1},
      {{"request | history | refused | One turn only", "token | unused | 900 | <image>"}, 2},
      {{"request | system | ignored", "request | tools | ignored"}, 2},
      {{"embeddings | 100", "token | prompt | 99 | <turn>"}, 0},
      {{"token | prompt | 500 | <turn>"}, 0},
      {{"embeddings | 100", "vocabulary | 50", "token | stop | 2"}, 0},
      {{"embeddings | 100", "vocabulary | 95", "token | stop | 99"}, 0},
      {{"token | stop | 0 | </s>"}, 0},
      {{"token | turn_end | 2 | <end>", "token | turn_end | 0 | </s>", "token | stop | 0"}, 0},
      {{"token | turn_end | 2 | <end>", "token | next_turn | 3 | <user>", "token | stop | 3"}, 0},
      {{"token | turn_end | -1 | <eot>", "token | stop | -1 | <eot>"}, 0},
  };
  for (const auto& [records, remarks] : rows) {
    SCOPED_TRACE(join(records, "; "));
    EXPECT_THAT(serving_faults(seen(records)), testing::IsEmpty());
    EXPECT_EQ(first_requests_in(seen(records)).remarks.size(), remarks);
  }
}

TEST(ServingStory, BlamesARefusalOnlyOnATemplateThatEndedTheStart) {
  EXPECT_FALSE(template_behind_refusal(seen({"request | plain | failed | no end"})));
  const auto refusal = template_behind_refusal(seen({"request | start | refused | No | 3"}));
  EXPECT_THAT(refusal.value_or(Diagnosis{}).summary, testing::HasSubstr("start, at its line 3"));
  EXPECT_FALSE(needs_chat(refusal.value_or(Diagnosis{})));
}

TEST(ServingStory, RefusesWhatIsNoRecord) {
  for (const char* record : {"serves | tea", "request | plain | fine", "token | stop | two",
                             "token | middle | 2", "embeddings", "weather | fair"}) {
    EXPECT_THROW(seen({record}), MalformedRecord) << record;
  }
}

}  // namespace
}  // namespace archreg
