#pragma once

#include <millrace/api/stream.hpp>

namespace millrace::detail {

/// Turns the calls that only a keyed stream has into one sentence, where they are made on any other.
class NeedsKey {
 public:
  auto window(const auto& windows) const { return refuse(windows); }
  auto join(const auto& other) const { return refuse(other); }
  auto co_group(const auto& other) const { return refuse(other); }
  auto interval_join(const auto& other, Duration /*lower*/, Duration /*upper*/) const { return refuse(other); }
  auto as_of_join(const auto& table) const { return refuse(table); }

 private:
  template <class Argument>
  static auto refuse(const Argument& /*argument*/) {
    static_assert(false,
                  "Windows and joins need key_by() first; for a whole stream use window_all(), and to join two single "
                  "series give both a constant key.");
    return Mistake{};
  }
};

}  // namespace millrace::detail
