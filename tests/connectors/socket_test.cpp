#include "support/support.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

namespace millrace::test {
namespace {

/// A server on a free loopback port, with one connection at a time. It refuses connections until listen().
class Server {
 public:
  Server() {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
    port_ = ntohs(address.sin_port);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    hang_up();
    close(listener_);
  }

  Socket address(int retries) const {
    return {.host = "127.0.0.1", .port = port_, .retries = retries, .retry_delay = 5ms};
  }
  void listen() const { ::listen(listener_, 1); }
  void accept() { connection_ = ::accept(listener_, nullptr, nullptr); }
  void send(std::string_view text) const {
    EXPECT_EQ(::send(connection_, text.data(), text.size(), MSG_NOSIGNAL), text.size());
  }

  void hang_up() {
    if (connection_ >= 0) close(std::exchange(connection_, -1));
  }

  void reset() {
    const linger at_once{1, 0};
    setsockopt(connection_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    hang_up();
  }

  std::string receive_all() {
    std::string text;
    std::array<char, 4096> buffer{};
    for (ssize_t count = 0; (count = ::read(connection_, buffer.data(), buffer.size())) > 0;)
      text.append(buffer.data(), static_cast<std::size_t>(count));
    hang_up();
    return text;
  }

 private:
  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  int connection_ = -1;
  std::uint16_t port_ = 0;
};

MILLRACE_TEST_EVERY_SHAPE(Sockets);

TEST_P(Sockets, ASourceTriesAgainHoweverOftenCheckpointsInterruptItsWait) {
  Server server;
  const Folder folder;
  Socket address = server.address(Socket::kForever);
  address.retry_delay = 200ms;
  env.set_log_level(LogLevel::error).set_checkpoint_dir(folder.path()).set_checkpoint_interval(1ms);
  const Pulled<std::string> lines = env.read(address).without_replay().pull();
  const Job job = env.execute_async();
  ASSERT_TRUE(eventually([&] { return job.metrics().checkpoints.completed > 3; }));
  server.listen();
  server.accept();
  server.send("one\n");
  EXPECT_EQ(lines.next(), "one");
}

TEST_P(Sockets, ASourceJoinsSplitLinesAndReconnects) {
  Server server;
  const Pulled<std::string> lines = env.set_log_level(LogLevel::error).read(server.address(Socket::kForever)).pull();
  const Job job = env.execute_async();
  server.listen();
  server.accept();
  server.send("one\r\ntw");
  EXPECT_EQ(lines.next(), "one");
  server.send("o\nhalf a rec");
  EXPECT_EQ(lines.next(), "two");
  server.reset();
  server.accept();
  server.send("three\n");
  EXPECT_EQ(lines.next(), "three");
  job.stop();
  EXPECT_EQ(lines.next(), std::nullopt);
  EXPECT_EQ(job.wait().status, JobStatus::stopped);
}

TEST_P(Sockets, ReportTroubleUntilTheirServersAreUp) {
  const Server input;
  const Server output;
  const auto lines = env.read(input.address(Socket::kForever)).name("in");
  numbers(env, 1)
      .map([](std::int64_t n) { return std::to_string(n); })
      .sink_to(output.address(Socket::kForever))
      .name("out");
  lines.discard();
  const Job job = env.execute_async();
  for (const auto& [name, server] : {std::pair("out", &output), {"in", &input}}) {
    const auto trouble = [&, name = name] { return job.metrics().at(name).trouble(); };
    EXPECT_TRUE(eventually([&] { return trouble().starts_with("cannot connect to 127.0.0.1:"); })) << name;
    server->listen();
    EXPECT_TRUE(eventually([&] { return trouble().empty(); })) << name;
  }
}

TEST_P(Sockets, WithNoRetriesASourceEndsWithItsConnection) {
  Server server;
  server.listen();
  auto rows = env.read(server.address(0), Csv<std::tuple<std::string, int>>()).collect();
  const Job job = env.execute_async();
  server.accept();
  server.send("a,1\nb,2");
  server.hang_up();
  EXPECT_EQ(job.wait().status, JobStatus::finished);
  EXPECT_THAT(rows.take(), ElementsAre(std::tuple("a", 1), std::tuple("b", 2)));
}

TEST_P(Sockets, ASinkSendsEverythingInOrder) {
  Server server;
  server.listen();
  numbers(env, 3000).sink_to(server.address(0), Json<std::int64_t>());
  const Job job = env.execute_async();
  server.accept();
  std::string expected;
  for (const std::int64_t n : first_numbers(3000)) expected += std::to_string(n) + '\n';
  EXPECT_TRUE(server.receive_all() == expected);
  EXPECT_EQ(job.wait().status, JobStatus::finished);
}

TEST(SocketFaults, AServerThatIsNotThereIsNamed) {
  const Server server;
  Environment env;
  env.read(server.address(2)).discard();
  EXPECT_THAT(error_of(env), AllOf(HasSubstr("cannot connect to 127.0.0.1:"), HasSubstr("refused")));
}

TEST(SocketFaults, ASourceThatHasLostItsConnectionIsNotIdle) {
  Server server;
  server.listen();
  Socket address = server.address(Socket::kForever);
  address.retry_delay = 1h;
  const auto clock = std::make_shared<ManualClock>();
  Environment env;
  env.set_clock(clock)
      .read(address)
      .name("in")
      .with_event_time([](const std::string& /*line*/) { return Timestamp(1ms); }, ascending().advance_when_idle(1s))
      .window_all(tumbling(1h))
      .drop_late()
      .count()
      .discard();
  const Job job = env.execute_async();
  const auto watermark = [&] { return job.metrics().at("count").watermark; };
  server.accept();
  server.send("a\n");
  server.hang_up();
  ASSERT_TRUE(eventually([&] { return watermark() == Timestamp() && !job.metrics().at("in").trouble().empty(); }));
  clock->advance(6s);
  wait_until_stalled([&] { return job.metrics().records_read; });
  EXPECT_EQ(watermark(), Timestamp());
}

TEST(SocketFaults, AServerThatStopsReadingPushesBackAndOneThatLeavesFailsTheJob) {
  for (const bool leaves : {false, true}) {
    Server server;
    server.listen();
    Environment env;
    env.generate(kEndless, [](std::uint64_t) { return std::string(1000, 'x'); }).sink_to(server.address(0));
    const Job job = env.execute_async();
    server.accept();
    wait_until_stalled([&] { return job.metrics().records_read; });
    leaves ? server.reset() : job.cancel();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr(leaves ? "cannot write to 127.0.0.1:" : "no error"));
  }
}

}  // namespace
}  // namespace millrace::test
