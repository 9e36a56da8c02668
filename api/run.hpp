#pragma once

#include <millrace/api/arguments.hpp>
#include <millrace/api/environment.hpp>

namespace millrace {
namespace detail {

int run_program(int argc, const char* const* argv, const std::function<void(Environment&, Arguments&)>& program);

}  // namespace detail

/// The whole of main() for a program that is one job. `program` takes an Environment&, and may also take Arguments&.
///
/// It adds --help, --parallelism, -D name=value, --log-level, --summary, --explain, --web, and the flags for
/// checkpoints. Ctrl-C or SIGTERM stops the job, and a second one cancels it. Returns the exit code: 0 on success, 1
/// after printing an error, 2 for a wrong command line, 130 if the job was cut short, and 141, quietly, if stdout was a
/// pipe that closed.
template <class Program>
int run(int argc, const char* const* argv, Program program) {
  return detail::run_program(argc, argv, [&program](Environment& environment, Arguments& arguments) {
    if constexpr (std::invocable<Program&, Environment&, Arguments&>) {
      program(environment, arguments);
    } else {
      static_assert(std::invocable<Program&, Environment&>,
                    "run(argc, argv, program) needs a function that takes a millrace::Environment&, and perhaps a "
                    "millrace::Arguments& too.");
      arguments.parse();
      if constexpr (std::invocable<Program&, Environment&>) program(environment);
    }
  });
}

}  // namespace millrace
