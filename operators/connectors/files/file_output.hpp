#pragma once

#include <millrace/engine/graph/graph.hpp>
#include <millrace/operators/connectors/files/path.hpp>

namespace millrace::detail {

/// The node that writes chunks of text to a file, which appears, whole, when the job succeeds. Stdout (`-`), a pipe or
/// a device is written as records come.
Node file_writer_node(const Path& path, std::string header);

}  // namespace millrace::detail
