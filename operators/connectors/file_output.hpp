#pragma once

#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/path.hpp>

#include <memory>

namespace millrace::detail {

/// A file that appears, whole, when the job succeeds. Stdout (`-`), a pipe or a device is written as records come.
std::unique_ptr<ByteOutput> file_output(const Path& path);

}  // namespace millrace::detail
