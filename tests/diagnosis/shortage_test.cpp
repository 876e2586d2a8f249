#include "diagnosis/shortage.hpp"

#include <gmock/gmock.h>

namespace archreg {
namespace {

// Each word is a figure's name and its GiB, or its count.
RehearsalReport report_with(const std::string& figures) {
  RehearsalReport report{.gpu = {"L4", 22ULL << 30}};
  for (const std::string& word : split(figures, " ")) {
    const Strings parts = split(word, "=");
    const bool is_count = parts[0] == "devices" || parts[0].ends_with("length");
    const std::int64_t value = std::stoll(parts[1]) * (is_count ? 1 : 1LL << 30);
    report.add(
        Record("memory\t" + parts[0] + (is_count ? "\t" : "_bytes\t") + std::to_string(value)));
  }
  return report;
}

std::string balance_in(const Diagnosis& diagnosis) {
  Strings words;
  for (const char* name : {"needed_bytes", "budget_bytes"}) {
    words.push_back(diagnosis.facts.contains(name)
                        ? std::to_string(value_of<std::int64_t>(diagnosis.facts, name) >> 30)
                        : "-");
  }
  return join(words, " of ");
}

TEST(Shortage, IsWordedFromTheFiguresOrElseByTheEngine) {
  struct Row {
    Shortage shortage;
    const char* figures;
    const char* summary;
    const char* balance;
  };
  const std::vector<Row> rows{
      {Shortage::weights, "weights=30 usable=20 devices=2",
       "The weights take 30.0 GiB on each device, but 20.0 GiB of one L4 is usable.", "30 of 20"},
      {Shortage::weights, "weights=30", "The weights take 30.0 GiB, but one L4 has 22.0 GiB.",
       "30 of 22"},
      {Shortage::weights, "weights=21 runtime=2",
       "Loading the weights (21.0 GiB) takes 23.0 GiB, but one L4 has 22.0 GiB.", "23 of 22"},
      {Shortage::weights, "weights=3", "The weights do not fit: No room.", "- of 22"},
      {Shortage::weights, "", "The weights do not fit: No room.", "- of 22"},
      {Shortage::batch, "weights=15 activation=5 runtime=1 usable=20",
       "The weights (15.0 GiB) fit, but running a batch takes 21.0 GiB in all, and 20.0 GiB of one "
       "L4 is usable.",
       "21 of 20"},
      {Shortage::sequence, "usable=20 kv=16 kv_available=4 error=1 context_length=131072",
       "One request of 131,072 tokens needs 16.0 GiB of KV cache, and 4.0 GiB (within 1.0 GiB) is "
       "left.",
       "32 of 20"},
      {Shortage::sequence, "usable=20 kv=1 kv_available=-2",
       "One request needs 1.0 GiB of KV cache, and memory is 2.0 GiB short without it.",
       "23 of 20"},
      {Shortage::sequence, "kv=1 kv_available=0",
       "One request needs 1.0 GiB of KV cache, and nothing is left.", "23 of 22"},
      {Shortage::sequence, "kv=1 kv_available=4",
       "The KV cache has no room for one request: No room.", "- of 22"},
      {Shortage::state_blocks, "weights=15 usable=20",
       "The cache has too few blocks for the model's state: No room.", "- of 20"},
      {Shortage::cache, "usable=20 needed=75",
       "With the KV cache that the launch asks for, it needs 75.0 GiB, but one L4 has 22.0 GiB.",
       "75 of 22"},
      {Shortage::share, "usable=22",
       "The share of the device that the launch asks for is not free: No room.", "- of 22"},
      {Shortage::host, "host_free=30 device=22", "Too little main memory is free: No room.",
       "30 of -"}};
  for (const Row& row : rows) {
    const Diagnosis diagnosis = tell_shortage(row.shortage, report_with(row.figures), "No room.");
    EXPECT_EQ(diagnosis.summary, row.summary);
    EXPECT_EQ(balance_in(diagnosis), row.balance) << row.summary;
    EXPECT_EQ(text_of(diagnosis.facts, "shortage"), name_of(row.shortage));
    EXPECT_THAT(diagnosis.remedy, testing::Not(testing::HasSubstr("--")));
  }
}

TEST(Shortage, TheDeviceOfACpuBuildIsTheHost) {
  RehearsalReport report = report_with("host_free=9 device=8");
  report.gpu = {};
  EXPECT_EQ(tell_shortage(Shortage::host, report, "").summary,
            "It needs 9.0 GiB of main memory, but the host has 8.0 GiB.");
}

TEST(Shortage, AdvisesOnlyWhatTheAdapterReported) {
  const std::vector<std::array<const char*, 4>> rows{
      {"", "", "", "Use a shorter context"},
      {"context_length=9000 max_context_length=4096", "", "", "Use a shorter context"},
      {"kv_available=-1 max_context_length=0", "", "", "Use a smaller quantisation"},
      {"", "--length", "at most 4096", "Set --length to at most 4096"},
      {"", "--length 9000", "4096", "In the place of --length 9000, use 4096"},
      {"", "--length 9000", "", "Change --length 9000"}};
  for (const auto& [figures, argument, values, advice] : rows) {
    RehearsalReport report = report_with(figures);
    report.argument = argument;
    report.values = values;
    const Diagnosis diagnosis = tell_shortage(Shortage::sequence, report, "");
    EXPECT_EQ(diagnosis.remedy, std::string(advice) + ", or use more or larger devices.");
    EXPECT_EQ(diagnosis.culprit, argument);
  }
}

TEST(Shortage, OnlyTheRoomMayBeNegative) {
  EXPECT_THROW(report_with("weights=-1"), MalformedRecord);
  EXPECT_THROW(RehearsalReport().add(Record("memory\tkv_available_bytes\t-9223372036854775808")),
               MalformedRecord);
}

}  // namespace
}  // namespace archreg
