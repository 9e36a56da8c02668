#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/runtime/runtime_context.hpp>

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// An open file, pipe or terminal. A call that must wait lets another thread take over the worker, and returns early
/// when the job ends.
class Descriptor {
 public:
  /// `name` is for messages. These, and all other calls, throw Error if the system call fails.
  static Descriptor open(const std::string& path, int flags, std::string name);
  static Descriptor duplicate(int number, std::string name);

  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  bool is_regular() const { return regular_; }
  struct stat status() const;

  /// Returns 0 at the end, or when the job stops. A regular file needs no context.
  std::size_t read(std::span<char> buffer, RuntimeContext* context);

  /// Writes everything, unless the job is cancelled.
  void write(std::string_view bytes, RuntimeContext& context);

 private:
  Descriptor(int number, std::string name);

  /// Returns false if `interrupt` came first.
  bool wait_for(short events, RuntimeContext& context, const std::stop_token& interrupt);

  int number_;
  std::string name_;
  bool regular_ = false;
  CloseOnFork fork_guard_;
};

}  // namespace millrace::detail
