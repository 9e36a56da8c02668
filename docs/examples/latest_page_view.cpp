// For each page view, prints that user's latest view so far. Try it on docs/examples/page_views.jsonl, or on Kafka.

#include <millrace/kafka.hpp>

struct UserLog {
  std::string name;
  std::string url;
  millrace::Timestamp time;
};
MILLRACE_RECORD(UserLog, name, url, time)

millrace::kafka::Source view_topic(const std::string& servers) {
  return millrace::kafka::Source({.servers = servers,
                                  .topics = {"kafka2flink"},
                                  .group = "consumer-group",
                                  .properties = {{"auto.offset.reset", "latest"}}});
}

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::optional<std::string> file;
    std::optional<std::string> servers;
    arguments.positional("FILE", file, "Page views as JSON lines, or - for stdin")
        .option("--kafka", servers, "Read topic kafka2flink at this HOST:PORT")
        .parse();
    if (file.has_value() == servers.has_value()) throw millrace::Error("give either a FILE or --kafka HOST:PORT.");

    const auto views =
        file ? env.read_json_lines<UserLog>(*file) : env.read(view_topic(*servers), millrace::Json<UserLog>());
    views.key_by(&UserLog::name).max_by("time").print();
    env.execute();
  });
}
