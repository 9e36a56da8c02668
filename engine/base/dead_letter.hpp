#pragma once

#include <millrace/engine/base/record.hpp>
#include <millrace/engine/base/utf8.hpp>

#include <string>

namespace millrace {

/// A record that was diverted because it could not be parsed, or because its function threw.
struct DeadLetter {
  Bytes bytes;           ///< Exactly as read. For the input of a function, the record as print() shows it.
  std::string position;  ///< Such as `logs.jsonl line 7` or `topic views partition 0 offset 12`.
  std::string reason;
};
MILLRACE_RECORD(DeadLetter, bytes, position, reason)

}  // namespace millrace
