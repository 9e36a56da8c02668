#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/engine/runtime/runtime_context.hpp>

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// An open file, pipe or terminal. Its waits give the worker to another thread, and end when the job does.
class Descriptor {
 public:
  /// `name` is for messages. Throws Error, as every call does.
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
