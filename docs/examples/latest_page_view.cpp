// For each page view, prints that user's latest view so far. Try it on docs/examples/page_views.jsonl.

#include <millrace/millrace.hpp>

struct UserLog {
  std::string name;
  std::string url;
  millrace::Timestamp time;
};
MILLRACE_RECORD(UserLog, name, url, time)

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string file;
    arguments.positional("FILE", file, "Page views as JSON lines, or - for stdin").parse();

    env.read_json_lines<UserLog>(file).key_by(&UserLog::name).max_by("time").print();
    env.execute();
  });
}
