#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace millrace::detail {

/// The hash of bytes that come a piece at a time. It does not depend on how they are cut.
class RunningHash {
 public:
  RunningHash();
  RunningHash(const RunningHash&) = delete;
  RunningHash& operator=(const RunningHash&) = delete;
  ~RunningHash();

  void add(std::string_view bytes);
  std::uint64_t value() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace millrace::detail
