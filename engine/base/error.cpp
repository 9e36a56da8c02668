#include <millrace/engine/base/error.hpp>

#include <cerrno>
#include <system_error>

namespace millrace::detail {
namespace {

std::string_view remedy_for(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "Free some space, or write somewhere else.";
    case EACCES:
    case EPERM:
    case EROFS:
      return "Check its permissions.";
    case EEXIST:
      return "Check that no other job writes there.";
    case EMFILE:
      return "Raise the limit on open files.";
    default:
      return "Check the path.";
  }
}

}  // namespace

std::exception_ptr with_cause(const Error& error, const std::exception_ptr& cause) try {
  try {
    std::rethrow_exception(cause);
  } catch (...) {
    std::throw_with_nested(error);
  }
} catch (...) {
  return std::current_exception();
}

void throw_io_error(std::string_view action, std::string_view name) {
  const int error = errno;
  if (error == EPIPE) throw OutputClosed("cannot {} {}: its reader has gone.", action, name);
  throw Error("cannot {} {}: {}. {}", action, name, std::generic_category().message(error), remedy_for(error));
}

}  // namespace millrace::detail
