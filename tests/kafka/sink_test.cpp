#include "kafka/broker.hpp"

namespace millrace::test {
namespace {

using KafkaSink = KafkaTest;
using KafkaSinkFaults = MockKafkaTest;

// The hashes are those in the Java client's own test of murmur2.
TEST_F(KafkaSink, PlacesKeysAsTheJavaClientDoes) {
  const std::map<std::string, std::int32_t> hashes{{"21", -973932308},
                                                   {"foobar", -790332482},
                                                   {"a-little-bit-long-string", -985981536},
                                                   {"a-little-bit-longer-string", -1486304829},
                                                   {"abc", 479470107}};
  using Entry = std::pair<std::string, std::int32_t>;
  env.from_collection(hashes).sink_to(kafka::Sink(sink(), &Entry::first), Json<Entry>());
  env.execute();
  std::vector<std::string> expected;
  expected.reserve(hashes.size());
  for (const auto& [key, hash] : hashes)
    expected.push_back(fmt::format("{1} {0} [\"{0}\",{2}]", key, (hash & INT32_MAX) % kPartitions, hash));
  EXPECT_THAT(kcat(R"(-C -e -f '%p %k %s\n')"), testing::UnorderedElementsAreArray(expected));
}

TEST_F(KafkaSink, WritesHeadersAndTombstones) {
  env.from_elements(kafka::Message<int>{.timestamp = Timestamp(std::chrono::sys_days(std::chrono::year(2100) / 1 / 1)),
                                        .key = "k",
                                        .headers = {{"trace", "7"}}})
      .sink_to(kafka::Sink(sink()));
  env.execute();
  EXPECT_THAT(kcat(R"(-C -e -f '%k %h %S %T\n')"), ElementsAre("k trace=7 -1 4102444800000"));
}

TEST_F(KafkaSink, AMessageThatCanNeverBeSentFailsTheJob) {
  const auto error_with = [&](kafka::Properties properties) {
    env.from_elements(std::string(2'000'000, 'x')).sink_to(kafka::Sink({servers, topic, std::move(properties)}));
    return error_of(env);
  };
  EXPECT_THAT(error_with({}), AllOf(HasSubstr(topic), HasSubstr("message.max.bytes")));
  EXPECT_THAT(error_with({{"message.max.bytes", "3000000"}, {"queue.buffering.max.kbytes", "1000"}}),
              AllOf(HasSubstr(topic), HasSubstr("queue.buffering.max.kbytes")));
}

TEST_F(KafkaSinkFaults, TheQueueHasRoomForTheLargestMessageThatIsAllowed) {
  env.from_elements(std::string(std::size_t{33} << 20, 'x'))
      .sink_to(kafka::Sink({servers, topic, {{"message.max.bytes", "50000000"}}}));
  env.execute();
  EXPECT_THAT(kcat(R"(-C -e -f '%S\n')"), ElementsAre(std::to_string(33 << 20)));
}

TEST_F(KafkaSinkFaults, AFullQueuePushesBackAndLosesNothing) {
  kafka::SinkOptions options = sink();
  options.properties["queue.buffering.max.messages"] = "100";
  mock->set_delay(10ms);
  numbers(env, 2000).sink_to(kafka::Sink(options, [](std::int64_t) { return "one key"; }));
  env.execute();
  mock->set_delay(0ms);
  std::vector<std::int64_t> received;
  for (const std::string& line : kcat("-C -e")) received.push_back(std::stoll(line));
  EXPECT_EQ(received, first_numbers(2000));
}

TEST_F(KafkaSinkFaults, ARejectedMessageFailsEvenAnIdleJob) {
  mock->reject_next_batch();
  const PushSource<int> source;
  source.push(1);
  env.from_source(source).sink_to(kafka::Sink(sink()));
  EXPECT_THAT(error_of(env), HasSubstr("cannot deliver a message to topic " + topic));
}

TEST_F(KafkaSinkFaults, ABrokerThatDiesFailsTheJobWhenMessagesTimeOut) {
  kafka::SinkOptions options = sink();
  options.properties["message.timeout.ms"] = "300";
  const PushSource<int> source;
  env.from_source(source).sink_to(kafka::Sink(options));
  const Job job = env.execute_async();
  mock->set_up(false);
  source.push(1);
  job.stop();
  EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("timed out"));
}

}  // namespace
}  // namespace millrace::test
