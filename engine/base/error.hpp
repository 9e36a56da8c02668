#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace millrace {

/// Every failure that Millrace reports. The message says where, what, and what to do about it.
///
/// When a running job fails, the exception that stopped it is nested inside: see std::rethrow_if_nested.
class Error : public std::runtime_error {
 public:
  /// Takes a message, or a format string of fmt and its arguments.
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  template <class First, class... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : Error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

/// Input that does not hold a record of the expected type.
class MalformedRecord : public Error {
 public:
  using Error::Error;
};

/// A record shows that its whole input is being misread, as when times are in another unit. To skip it would lose many
/// more like it, so it stops the job even under skip_malformed() or malformed_to().
class MisreadInput : public MalformedRecord {
 public:
  using MalformedRecord::MalformedRecord;
};

/// The reader of the pipe that a sink writes to has gone, as `head` does once it has seen enough.
class OutputClosed : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// `error` with `cause` nested in it.
std::exception_ptr with_cause(const Error& error, const std::exception_ptr& cause = std::current_exception());

/// Throws an Error that says what could not be done, why according to errno, and what to do about it.
[[noreturn]] void throw_io_error(std::string_view action, std::string_view name);

}  // namespace detail

}  // namespace millrace
