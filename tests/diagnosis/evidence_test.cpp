#include <csignal>
#include <random>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/elf/elf_symbols.hpp"
#include "inspector/supervisor/output_excerpt.hpp"
#include "support/files.hpp"
#include "tests/harness/sandbox.hpp"

namespace archreg {
using namespace harness;
namespace {

Transcript transcript_of(const std::string& records) {
  return WorkerRun({.records = records}).transcript;
}

TEST(Protocol, KeepsTypesAndEscapedBytes) {
  const Transcript said = transcript_of(
      "architecture\tA\ncapability\tA\tn\tjson\t7\ncapability\tA\ts\tstring\ta\\tb\\n\\\\\xff\n"
      "capability\tA\tl\titem\tx\ncapability\tA\tl\titem\ty\nphase\texit\n");
  EXPECT_THAT(std::get<Listed>(said.reply_to(List{})).names, ElementsAre("A"));
  EXPECT_EQ(std::get<Described>(said.reply_to(Describe{"A"})).capabilities,
            (Values{{"n", 7}, {"s", "a\tb\n\\\xff"}, {"l", Strings{"x", "y"}}}));
}

TEST(Protocol, IgnoresTheRecordThatAWorkerDiedIn) {
  const Transcript said = transcript_of("phase\tload\nphase\texi");
  EXPECT_EQ(said.phases.last, Phase::load);
  EXPECT_TRUE(failure_in<EndedEarly>(said.reply_to(List{})));
}

TEST(Protocol, BlamesADeathOnTheRequestThatWasBegunLast) {
  const Request type = ResolveType{"a\\b c", true};
  const auto run = std::make_shared<WorkerRun>(Observation{
      .worker = {.signal = SIGSEGV},
      .records =
          "listed\tA B C\n" + begin_record(type) + "\ndescribed\t\t\t\nbegin\tdescribe\tB\n"});
  EXPECT_EQ(Exchange(run, List{}).health(), Exchange::Health::sound);
  EXPECT_EQ(Exchange(run, type).health(), Exchange::Health::sound);
  EXPECT_TRUE(failure_in<EndedEarly>(Exchange(run, Describe{"B"}).reply));
  EXPECT_EQ(Exchange(run, Describe{"B"}).ending().signal, SIGSEGV);
  EXPECT_TRUE(std::holds_alternative<NotReached>(Exchange(run, Describe{"C"}).reply));
}

TEST(CauseTable, MatchesTheManualRowForRow) {
  std::set<std::string> documented;
  std::string section;
  for (const std::string& line : split(read_whole(SOURCE_FOLDER "/docs/causes.md"), "\n")) {
    if (line.starts_with("## ")) section = line.substr(3);
    if (!line.starts_with("| `")) continue;
    const Strings cells = split(line, "|");
    const std::string name = split(cells[0], " `")[0];
    const auto cause = cause_named(name);
    ASSERT_TRUE(cause) << name << " is in the manual only";
    EXPECT_EQ(row_of(*cause).section, section) << name;
    // The manual states a status, in brackets, only where it is not `failed`.
    const Status status = row_of(*cause).status;
    const std::string stated = "(`" + std::string(name_of(status)) + "`)";
    EXPECT_TRUE(status == Status::failed ? !contains(cells[1], "(`un") : contains(cells[1], stated))
        << name;
    EXPECT_TRUE(documented.insert(name).second) << name;
  }
  for (const CauseRow& row : cause_table)
    EXPECT_TRUE(documented.contains(std::string(row.name))) << row.name;
}

TEST(Protocol, NeverCompletesOrThrowsOnShuffledRecords) {
  const Strings pieces{"phase", "architecture", "capability", "json", "own_signal", "own_map", "\t",
                       "\t",    "\n",           "\\",         "A",    "[[",         "load"};
  std::mt19937 random(5);
  for (int round = 0; round < 3000; ++round) {
    std::string records;
    for (auto count = random() % 24; count > 0; --count)
      records += pieces[random() % pieces.size()];
    ASSERT_FALSE(transcript_of(records).phases.is_finished()) << records;
  }
}

TEST(Excerpt, KeepsHeadAndTailWithinItsBound) {
  OutputExcerpt excerpt;
  excerpt.append("first line\n");
  for (int i = 0; i < 100000; ++i) excerpt.append("filler secretword ");
  excerpt.append("\nlast line\n");
  const std::string kept = excerpt.text();
  EXPECT_TRUE(kept.starts_with("first line\n") && kept.ends_with("\nlast line\n"));
  EXPECT_LT(kept.size(), 17 << 10);
  for (const std::string& word : split(kept, " \n")) {
    EXPECT_TRUE(word == "secretword" || !contains("secretword", word)) << "cut inside " << word;
  }
}

TEST(Masking, HidesSecretsAndNothingElse) {
  const Secrets secrets(Environment({"HF_TOKEN=abc123xyz", "db_password=hunter22", "MAX_TOKEN=4096",
                                     "TOKENIZERS_PARALLELISM=false!", "TLS_KEY_FILE=/etc/tls"}));
  EXPECT_EQ(secrets.masked("a abc123xyz b hunter22"), "a [masked] b [masked]");
  EXPECT_EQ(secrets.masked("hf_" + std::string(34, 'Q') + "."), "hf_[masked].");
  EXPECT_EQ(secrets.masked("https://me:pw@proxy/x@y"), "https://[masked]@proxy/x@y");
  EXPECT_EQ(secrets.masked("Authorization: Bearer eyJ.abc.def\n"),
            "Authorization: Bearer [masked]\n");
  const std::string innocent = "4096 false! /etc/tls hf_hub_download task-scheduler-for-everything";
  EXPECT_EQ(secrets.masked(innocent), innocent);
}

TEST(Masking, FindsAValueHoweverItIsEscaped) {
  const Secrets secrets(
      Environment({"MYSQL_PWD=a/b\"c é9", "API_KEYS=first1,second2", "PWD=/home/x"}));
  for (const char* spelling :
       {R"(a\/b\"c \u00e99)", "a%2Fb%22c+%C3%A99", "a/b&quot;c é9", "second2"}) {
    EXPECT_EQ(secrets.masked(std::string("(") + spelling + ") /home/x"), "([masked]) /home/x");
  }
}

TEST(Masking, FindsAValueByItsLabel) {
  const Secrets none{Environment()};
  for (const std::string form :
       {"--api-key X --port 1", "--hf-token=X", "['--api-key', 'X']", "{'api_key': ['X']}",
        R"({"token": "X"})", "DB_PASS=X", "HF_TOKEN_PROD=X", "api_key=SecretStr('X')",
        "{b'x-api-key': b'X'}", "('Authorization', 'Basic X')", "token: X", "Incorrect API key: X",
        "%3Faccess_token%3DX", "password: X", "/m?sig=X&a=1", "x-api-key: X",
        "Authorization: Basic X\n",
        "-----BEGIN EC PRIVATE KEY-----X-----END EC PRIVATE KEY-----"}) {
    const std::string pattern = replace_all(form, "X", "Zq81Kd0w7");
    EXPECT_EQ(none.masked(pattern), replace_all(form, "X", "[masked]"));
  }
  for (const char* innocent :
       {"missing_keys=['lm_head.weight']", "eos_token='endoftext'", "Unexpected token: something",
        "key not found in model: llama.block_count", "max_tokens=1310720", "stop_token=128009",
        "--api-key requires a value", "no credentials: Permission denied", "http://host:80/a@b",
        "--api-key --port"}) {
    EXPECT_EQ(none.masked(innocent), innocent);
  }
}

TEST(Masking, ComesBeforeTheCut) {
  const std::string phrase = "Zq81 Kd0w7 Yt55";
  for (std::size_t shift = 0; shift < phrase.size(); ++shift) {
    OutputExcerpt excerpt;
    excerpt.append(std::string(shift, '.'));
    for (int count = 0; count < 9000; ++count) excerpt.append(phrase + " ");
    excerpt.append(std::string(shift, '.'));
    EXPECT_FALSE(contains_any(excerpt.text({"PASSPHRASE=" + phrase}), {"Zq", "Kd", "Yt"})) << shift;
  }
}

TEST(Rules, TellTheKernelsKillFromAnyOther) {
  Evidence evidence{.ending = {.signal = SIGKILL, .peak_memory = 300 << 20},
                    .cgroup_memory_limit = 256 << 20};
  const Secrets none{Environment()};
  EXPECT_EQ(diagnose(evidence, none).cause, Cause::killed);
  evidence.ending.limit = Limit::cgroup_memory;
  const Diagnosis diagnosis = diagnose(evidence, none);
  EXPECT_EQ(diagnosis.cause, Cause::out_of_memory);
  EXPECT_EQ(diagnosis.facts.at("memory_limit_mib"), Value(256));
}

TEST(Rules, BlameASystemWidePreloadByItsStackWithoutClaimingProof) {
  const Evidence evidence{.ending = {.signal = SIGABRT,
                                     .backtrace = {{"/lib/libc.so.6"},
                                                   {"/opt/libagent.so"},
                                                   {"/lib/ld-linux-x86-64.so.2"}}},
                          .preloads = {{"/opt/libagent.so", "/opt/libagent.so", true}}};
  const Diagnosis diagnosis = diagnose(evidence, Secrets(Environment()));
  EXPECT_EQ(diagnosis.cause, Cause::preload);
  EXPECT_FALSE(diagnosis.proven);
  EXPECT_THAT(diagnosis.remedy, HasSubstr("/etc/ld.so.preload"));
}

using ElfReader = Sandbox;

TEST_F(ElfReader, CallsEveryCutInsideTheLoadedPartTruncatedOrNotElf) {
  const std::string whole = read_whole(plugin("libexample"));
  bool was_sound = false;
  for (std::size_t size = 0; size <= whole.size(); size += 61) {
    const ElfFile file = read_elf_file(write("cut.so", whole.substr(0, size)));
    if (file.problem) {
      ASSERT_FALSE(was_sound) << size;
      ASSERT_EQ(file.problem->defect, size < 4 ? Defect::not_elf : Defect::truncated) << size;
    }
    was_sound = !file.problem;
  }
  EXPECT_TRUE(was_sound);
}

TEST_F(ElfReader, ComesToAnEndOnCorruptFiles) {
  const std::string whole = read_whole(plugin("libexample", "int f(void) { return puts(\"\"); }"));
  std::mt19937 random(6);
  int rejected = 0;
  for (int round = 0; round < 400; ++round) {
    std::string bytes = whole;
    for (int flips = 0; flips < 24; ++flips) {
      const std::size_t at = random() % 2048;
      bytes[flips % 2 == 0 ? at : bytes.size() - 1 - at] = static_cast<char>(random());
    }
    const std::string file = write("corrupt.so", bytes);
    rejected += read_elf_file(file).problem ? 1 : 0;
    ASSERT_LE(read_elf_symbols(file).imports.size(), bytes.size());
  }
  EXPECT_GT(rejected, 0);
}

}  // namespace
}  // namespace archreg
