#pragma once

#include <millrace/engine/base/time.hpp>

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace millrace::detail {

/// The latest records that each moved a watermark far, so that an operator whose records are late can name the cause.
/// Threads: any.
class WatermarkLeaps {
 public:
  /// A step of up to this much is no leap.
  static constexpr Millis kLongestStep = 1000;

  /// `record` describes the one that brought a watermark to `watermark`.
  void add(Millis watermark, std::string record);

  /// The record of the last leap to a watermark from `earliest` to `latest`, if there is one. It is then forgotten.
  std::optional<std::string> take(Millis earliest, Millis latest);

 private:
  std::mutex mutex_;
  std::map<Millis, std::string> records_;  // By watermark.
};

}  // namespace millrace::detail
