#include "tests/harness/daemon.hpp"

#include <sys/socket.h>

#include <csignal>
#include <filesystem>

namespace harness {
namespace {
namespace fs = std::filesystem;

using Serve = Sandbox;

const std::string waits_for_go = on_load("while (access(\"go\", F_OK)) usleep(1000);");

TEST_F(Serve, GivesTheSameAnswersAsTheCli) {
  plugin("libexample");
  plugin("libbad", on_load(R"(fputs("\xff", stderr); abort();)"), named("Bad/Name 1"));
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes_ready());
  for (const auto& [name, encoded] :
       Variables{{example, example}, {"Bad/Name 1", "Bad%2FName%201"}, {"Nope", "Nope"}}) {
    const Finished local = query(name, {"--require", "supports_lora"});
    const Reply reply = daemon.get("/v1/architectures/" + encoded + "?require=supports_lora");
    EXPECT_EQ(reply.status, 200);
    EXPECT_EQ(without_cache(reply.json()), without_cache(local.json()));
    for (const std::string& server : {daemon.server(), daemon.url()}) {
      const Finished remote =
          archreg({"query", name, "--json", "--require", "supports_lora", "--server", server});
      EXPECT_EQ(remote.code, local.code);
      EXPECT_EQ(without_cache(remote.json()), without_cache(local.json()));
    }
  }
  EXPECT_EQ(without_cache(daemon.get("/v1/architectures").json()),
            without_cache(archreg({"list", "--json", "--plugin-dir", "plugins"}).json()));
  EXPECT_EQ(daemon.get("/v1/plugins").json()["plugins"][0]["status"], "failed");
  EXPECT_EQ(daemon.answer(example + "?plugin=libbad")["status"], "unsupported");
}

TEST_F(Serve, SaysWhatItIsWorkingOnAndAnswersTheRestMeanwhile) {
  plugin("libexample");
  plugin("liba_slow", waits_for_go, named("Slow"));
  const Daemon daemon(*this, {"--jobs", "1"});
  EXPECT_EQ(daemon.answer()["status"], "supported");
  EXPECT_EQ(daemon.answer("Unknown")["status"], "unsupported");
  ASSERT_TRUE(
      eventually([&] { return daemon.get("/v1/architectures/Slow").json()["phase"] == "load"; }));
  const Reply pending = daemon.get("/v1/architectures/Slow");
  EXPECT_EQ(pending.status, 503);
  EXPECT_THAT(pending.headers, HasSubstr("Retry-After: 1"));
  EXPECT_EQ(daemon.get("/livez").status, 200);
  EXPECT_EQ(daemon.get("/readyz").status, 503);
  EXPECT_EQ(daemon.get("/readyz?exclude=first-scan").status, 200);

  const auto client = start(launcher + Words{"query", "Slow", "--server", daemon.server()});
  EXPECT_TRUE(
      eventually([&] { return client->err().find("liba_slow: load") != std::string::npos; }));
  write("go", "");
  EXPECT_EQ(client->wait().code, 0);
}

TEST_F(Serve, FailsReadinessAloneWhileARequiredPluginIsBroken) {
  plugin("libexample");
  const Daemon daemon(*this, {"--require-architecture", example + "@libexample+supports_lora"});
  const Words health{"health", "--socket", daemon.socket()};
  ASSERT_TRUE(daemon.becomes_ready());
  EXPECT_EQ(archreg(health).code, 0);
  EXPECT_EQ(daemon.get("/health").body, "ok\n");
  EXPECT_THAT(daemon.get("/readyz?verbose").body,
              HasSubstr("[+]architecture:" + example + "@libexample ok\n"));

  plugin("libexample", on_load("fputs(\"private evidence\", stderr); abort();"));
  ASSERT_TRUE(eventually([&] { return daemon.get("/readyz").status == 503; }));
  EXPECT_THAT(daemon.get("/readyz?verbose").body,
              Not(testing::AnyOf(HasSubstr("private"), HasSubstr(root))));
  EXPECT_EQ(daemon.get("/livez").status, 200);
  const Finished probe = archreg(health);
  EXPECT_EQ(probe.code, 1);
  EXPECT_THAT(probe.out, HasSubstr("failed (crash)"));

  plugin("libexample");
  EXPECT_TRUE(daemon.becomes_ready());
}

TEST_F(Serve, HealthExitsOneWhateverIsWrong) {
  EXPECT_THAT(archreg({"health", "--server", "unix:absent"}).out, HasSubstr("not running"));
  for (const Words& options :
       {Words{"--server", "unix:absent"}, {"--nonsense"}, {"--timeout", "x"}}) {
    EXPECT_EQ(archreg(Words{"health"} + options).code, 1);
  }
  const Daemon daemon(*this);
  daemon.process().signal(SIGSTOP);
  const Finished stalled = archreg({"health", "--server", daemon.url()});
  EXPECT_EQ(stalled.code, 1);
  EXPECT_THAT(stalled.out, HasSubstr("stalled"));
}

TEST_F(Serve, NoticesEveryKindOfChange) {
  plugin("libother", "", named("Other"));
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes("unsupported"));
  const std::string first_look = daemon.answer()["validated_at"];
  const std::string whole = read_whole(
      plugin("libexample", "", {library("v1/libdep.so", ""), "-Wl,-rpath," + path("lib")}));
  EXPECT_TRUE(daemon.becomes("failed"));
  fs::create_symlink("v1", path("lib"));
  EXPECT_TRUE(daemon.becomes("supported"));
  library("v2/libdep.so", on_load("pause();"));
  fs::create_symlink("v2", path("next"));
  fs::rename(path("next"), path("lib"));
  EXPECT_TRUE(eventually([&] { return daemon.get("/v1/architectures/" + example).status == 503; }));
  write("plugins/libexample.so", whole.substr(0, 3000));  // Half copied, while the old one hangs.
  EXPECT_TRUE(daemon.becomes("failed"));
  library("v2/libdep.so", "");
  write("plugins/libexample.so", whole);
  EXPECT_TRUE(daemon.becomes("supported"));
  remove("plugins/libexample.so");
  EXPECT_TRUE(daemon.becomes("unsupported"));
  remove("plugins");
  EXPECT_TRUE(daemon.becomes("undetermined"));
  EXPECT_GT(text(daemon.answer()["validated_at"]), first_look);
}

TEST_F(Serve, InspectsAgainOnRescanAndNeverForAQuestion) {
  plugin("libexample", counting());
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes_ready());
  for (int i = 0; i < 50; ++i)
    EXPECT_EQ(daemon.answer("Name" + std::to_string(i))["status"], "unsupported");
  EXPECT_EQ(loads(), 1);
  EXPECT_EQ(daemon.request("POST", "/v1/rescan").status, 202);
  EXPECT_TRUE(eventually([&] { return loads() == 2; }));
}

TEST_F(Serve, GivesProblemDocumentsForBadRequests) {
  plugin("libexample");
  const Daemon daemon(*this);
  ASSERT_TRUE(daemon.becomes_ready());
  const std::vector<std::pair<Reply, int>> replies{
      {daemon.get("/nowhere"), 404},
      {daemon.request("DELETE", "/v1/plugins"), 405},
      {daemon.get("/v1/architectures/A?requier=x"), 400},
      {daemon.get("/v1/architectures/A?plugin=%ff"), 400},
      {daemon.get("/v1/architectures/%zz"), 400},
      {daemon.get("/v1/architectures/" + std::string(300, 'a')), 400},
      {daemon.get("/" + std::string(20000, 'a')), 431},
      {daemon.send("POST /v1/rescan HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n"), 413},
      {daemon.send("\x16\x03\x01 not http\r\n\r\n"), 400}};
  for (const auto& [reply, status] : replies) {
    EXPECT_EQ(reply.status, status) << reply.body;
    EXPECT_THAT(reply.headers, HasSubstr("application/problem+json"));
    EXPECT_EQ(reply.json()["status"], status);
  }
  EXPECT_EQ(daemon.request("HEAD", "/livez").body, "");
}

TEST_F(Serve, GuardsTcpByHostOriginAndToken) {
  const Daemon daemon(
      *this, {"--token-file", write("token", "s3cret\r\n"), "--allowed-host", "archreg.svc"});
  ASSERT_TRUE(daemon.becomes_ready());
  const auto status = [&](const std::string& headers) {
    return daemon.over_tcp("GET", "/v1/plugins", headers).status;
  };
  EXPECT_EQ(status("Host: 127.0.0.1:1\r\n"), 200);
  EXPECT_EQ(status("Host: Archreg.svc\r\n"), 200);
  EXPECT_EQ(status("Host: localhost.example\r\n"), 403);
  EXPECT_EQ(status("Host: localhost\r\nOrigin: http://localhost\r\n"), 200);
  EXPECT_EQ(status("Host: localhost\r\nOrigin: http://site.example\r\n"), 403);
  for (const auto& [token, expected] :
       {std::pair("", 401), {"s3cre", 401}, {"s3creT", 401}, {"s3cret", 202}}) {
    EXPECT_EQ(
        daemon
            .over_tcp("POST", "/v1/rescan", std::string("Authorization: Bearer ") + token + "\r\n")
            .status,
        expected);
  }
}

TEST_F(Serve, AnswersProbesHoweverManyClientsSitIdle) {
  launcher = Words{"prlimit", "--nofile=128"} + launcher;
  plugin("libexample");
  const Daemon daemon(*this);
  std::vector<int> idle(200);
  for (int& connection : idle) {
    connection = daemon.connect_to_socket();
    send(connection, "GET /li", 7, MSG_NOSIGNAL);
  }
  EXPECT_EQ(daemon.get("/livez").status, 200);
  EXPECT_TRUE(daemon.becomes("supported"));
  for (const int connection : idle) close(connection);
}

TEST_F(Serve, KeepsItsSocketPrivateRecoversAStaleOneAndTakesNoLiveOne) {
  plugin("libhang", on_load("pause();"));
  {
    const Daemon first(*this);
    EXPECT_EQ(fs::status(first.socket()).permissions(), fs::perms(0600));
    const Finished second =
        archreg({"serve", "--socket", first.socket(), "--plugin-dir", "plugins"});
    EXPECT_EQ(second.code, 4);
    EXPECT_THAT(second.err, HasSubstr("already listening"));
    EXPECT_EQ(first.get("/livez").status, 200);
    first.process().signal(SIGKILL);
    first.process().wait();
  }
  Daemon third(*this, {"--socket-mode", "0660"});
  EXPECT_EQ(fs::status(third.socket()).permissions(), fs::perms(0660));
  EXPECT_EQ(third.stop().code, 0);
  EXPECT_FALSE(fs::exists(third.socket()));
  EXPECT_EQ(archreg({"serve", "--socket", write("precious", "data")}).code, 2);
  EXPECT_EQ(read("precious"), "data");
}

}  // namespace
}  // namespace harness
