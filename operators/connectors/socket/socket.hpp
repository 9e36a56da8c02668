#pragma once

#include <millrace/operators/connectors/bytes.hpp>

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

namespace millrace {

/// A TCP server to connect to, as a source or a sink of lines.
///
/// A source connects again whenever the connection ends. Once the retries run out, its input ends if the server closed
/// the last connection in good order, and the job fails if not. A sink retries only its first connection.
struct Socket {
  static constexpr int kForever = std::numeric_limits<int>::max();

  std::string host;  ///< A name or an address.
  std::uint16_t port = 0;
  int retries = 10;  ///< Attempts in a row. With 0, a source ends with its first connection, as Flink's does.
  std::chrono::milliseconds retry_delay{500};       ///< Between two tries to connect.
  std::chrono::milliseconds connect_timeout{5000};  ///< For each try.

  /// For Millrace's own headers.
  std::unique_ptr<ByteInput> make_input() const;
  std::unique_ptr<ByteOutput> make_output() const;
};

}  // namespace millrace
