#pragma once

#include <millrace/millrace.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace millrace::test {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

inline constexpr std::uint64_t kEndless = std::uint64_t{1} << 60;

/// The integers from 0 up to `count`.
DataStream<std::int64_t> numbers(Environment& env, std::uint64_t count);
std::vector<std::int64_t> first_numbers(std::size_t count);
std::vector<std::string> numbers_as_lines(std::int64_t count);

/// Runs the job, and returns the records of `stream`.
template <class T>
std::vector<T> results(Environment& env, const DataStream<T>& stream) {
  Collected<T> collected = stream.collect();
  env.execute();
  return collected.take();
}

/// Runs the job, and returns the records of `stream` as text.
template <class T>
std::vector<std::string> shown(Environment& env, const DataStream<T>& stream) {
  std::vector<std::string> lines;
  for (const T& record : results(env, stream)) lines.push_back(to_text(record));
  return lines;
}

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);
std::string error_of(Environment& env);

/// Waits until `condition` holds. Gives up only after long enough to mean a hang.
[[nodiscard]] bool eventually(const std::function<bool()>& condition);

/// Waits until `progress()` has stopped changing.
void wait_until_stalled(const std::function<std::uint64_t()>& progress);

/// A folder that is removed with all that it holds.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(const std::string& name, std::string_view content) const;
  std::string read(const std::string& name) const;

  /// Sorted, with hidden files.
  std::vector<std::string> names() const;

 private:
  std::filesystem::path path_;
};

/// Runs a shell command in the folder. The test fails if it does.
void run_in(const Folder& folder, const std::string& command);

/// A test that runs at several parallelisms, with the default batches and with tiny ones.
class EveryShape : public testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  EveryShape();

  Environment env;
};

std::string shape_name(const testing::TestParamInfo<std::tuple<int, bool>>& shape);

#define MILLRACE_TEST_EVERY_SHAPE(Suite) \
  using Suite = EveryShape;              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Combine(testing::Values(1, 2, 5), testing::Bool()), shape_name)

}  // namespace millrace::test
