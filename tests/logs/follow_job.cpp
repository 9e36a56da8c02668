// The job that logrotate_test.py holds up and kills. It copies a log's lines to rolled files.

#include <millrace/millrace.hpp>

#include <string>

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    using namespace std::chrono_literals;
    std::string log;
    std::string copy;
    arguments.positional("LOG", log, "A path or a pattern").positional("COPY", copy, "Where its lines go").parse();
    env.read_lines(millrace::Files(log).follow()).sink_to(millrace::RollingFiles{.path = copy, .max_age = 50ms});
    env.execute();
  });
}
