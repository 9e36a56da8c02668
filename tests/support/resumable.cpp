#include "support/resumable.hpp"

#include <fstream>
#include <set>

namespace millrace::test {

Sale sale(std::int64_t number) { return {number % 3, Timestamp(Duration(number)), number}; }

DataStream<std::int64_t> Resumable::feed(Environment& env) {
  struct Feed {
    void open(RuntimeContext& context) {
      context.keep("next", next);
      test->emitted_ = next;
    }

    InputStatus operator()(SourceContext<std::int64_t>& out) {
      const bool ends = test->ends_;
      if (next >= test->allowed_) return ends ? InputStatus::end_of_input : InputStatus::nothing_available;
      out.emit(next++);
      test->emitted_ = next;
      return InputStatus::more_available;
    }

    Resumable* test;
    std::int64_t next = 0;
  };
  return env.from_source<std::int64_t>(Feed{this}).uid("feed");
}

DataStream<Sale> Resumable::sales(Environment& env) { return feed(env).map(sale); }

Environment Resumable::environment(int parallelism) const {
  Environment env;
  env.set_parallelism(parallelism).set_log_level(LogLevel::off).set_file_system(disk);
  env.set_checkpoint_dir(folder / "checkpoints").set_checkpoint_interval(1h);
  return env;
}

Job Resumable::start(const Describe& describe, int parallelism) {
  allowed_ = emitted_ = 0;
  ends_ = false;
  Environment env = environment(parallelism);
  describe(env);
  return env.execute_async();
}

void Resumable::feed_until(std::int64_t end) {
  allowed_ = end;
  ASSERT_TRUE(eventually([&] { return emitted_ >= end; }));
}

JobResult Resumable::stop_at(std::int64_t end, const Describe& describe, int parallelism) {
  const Job job = start(describe, parallelism);
  feed_until(end);
  job.stop();
  return job.wait();
}

JobResult Resumable::finish_at(std::int64_t end, const Describe& describe, int parallelism) {
  return finish(start(describe, parallelism), end);
}

JobResult Resumable::finish(const Job& job, std::int64_t end) {
  allowed_ = end;
  ends_ = true;
  return job.wait();
}

std::string Resumable::refusal_of(const Describe& describe, int parallelism) {
  return error_of([&] { start(describe, parallelism).cancel(); });
}

std::vector<std::string> Resumable::checkpoints() const {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "checkpoints")) {
    if (entry.path().filename().native().starts_with("checkpoint-") && !entry.path().has_extension())
      paths.insert(entry.path());
  }
  return {paths.begin(), paths.end()};
}

std::vector<std::string> published_lines(const std::filesystem::path& folder) {
  std::vector<std::string> lines;
  for (const std::filesystem::path& path :
       std::set<std::filesystem::path>(std::filesystem::directory_iterator(folder), {})) {
    if (!is_regular_file(path) || path.filename().native().starts_with('.')) continue;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  return lines;
}

void flip_byte(const std::string& path, std::uint64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 0x10));
}

}  // namespace millrace::test
