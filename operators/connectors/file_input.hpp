#pragma once

#include <millrace/operators/connectors/bytes.hpp>
#include <millrace/operators/connectors/path.hpp>

#include <memory>

namespace millrace::detail {

/// A file, or stdin for `-`.
std::unique_ptr<ByteInput> file_input(const Path& path);

}  // namespace millrace::detail
