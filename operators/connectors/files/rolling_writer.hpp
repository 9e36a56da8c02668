#pragma once

#include <millrace/engine/graph/graph.hpp>
#include <millrace/operators/connectors/files/rolling_files.hpp>

namespace millrace::detail {

/// The node that writes chunks of text to a series of files.
Node rolling_writer_node(const RollingFiles& files, std::string header);

}  // namespace millrace::detail
