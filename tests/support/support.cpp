#include "support/support.hpp"

#include <fstream>
#include <numeric>
#include <thread>

namespace millrace::test {

DataStream<std::int64_t> numbers(Environment& env, std::uint64_t count) {
  return env.generate(count, [](std::uint64_t index) { return static_cast<std::int64_t>(index); });
}

std::vector<std::int64_t> first_numbers(std::size_t count) {
  std::vector<std::int64_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::string> numbers_as_lines(std::int64_t count) {
  std::vector<std::string> lines;
  for (const std::int64_t n : first_numbers(static_cast<std::size_t>(count))) lines.push_back(std::to_string(n));
  return lines;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string error_of(Environment& env) {
  return error_of([&env] { env.execute(); });
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

void wait_until_stalled(const std::function<std::uint64_t()>& progress) {
  std::uint64_t last = 0;
  ASSERT_TRUE(eventually([&] {
    std::this_thread::sleep_for(100ms);
    const std::uint64_t now = progress();
    return std::exchange(last, now) == now && now > 0;
  }));
}

Folder::Folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "millrace-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Folder::write(const std::string& name, std::string_view content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string Folder::read(const std::string& name) const {
  std::ostringstream content;
  content << std::ifstream(path_ / name, std::ios::binary).rdbuf();
  return content.str();
}

std::vector<std::string> Folder::names() const {
  std::vector<std::string> all;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) all.push_back(entry.path().filename());
  std::ranges::sort(all);
  return all;
}

void run_in(const Folder& folder, const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c,concurrency-mt-unsafe): the command is the test's own
  EXPECT_EQ(std::system(fmt::format("cd '{}' && {{ {}; }}", folder.path().string(), command).c_str()), 0) << command;
}

EveryShape::EveryShape() {
  const auto [parallelism, tiny] = GetParam();
  env.set_parallelism(parallelism);
  if (tiny) env.set_tuning({.batch_records = 3, .turn_records = 2, .queue_batches = 2});
}

std::string shape_name(const testing::TestParamInfo<std::tuple<int, bool>>& shape) {
  return fmt::format("parallelism_{}{}", std::get<0>(shape.param), std::get<1>(shape.param) ? "_tiny_batches" : "");
}

}  // namespace millrace::test
