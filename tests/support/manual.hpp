#pragma once

#include "support/support.hpp"

namespace millrace::test {

/// What one of the manual's examples prints, at parallelism 1, when run in an empty folder.
inline std::string output_of(void (*example)(Environment&)) {
  const Folder folder;
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  Environment env;
  testing::internal::CaptureStdout();
  const std::string error = error_of([&] { example(env.set_parallelism(1)); });
  const std::string output = testing::internal::GetCapturedStdout();
  std::filesystem::current_path(before);
  return error == "no error" ? output : output + "error: " + error + "\n";
}

}  // namespace millrace::test
