#pragma once

#include <millrace/operators/connectors/block_reader.hpp>

#include <chrono>
#include <vector>

namespace millrace::detail {

/// The reader behind Files::follow(). It looks for new lines at every `interval`.
std::unique_ptr<BlockReader> make_follower(std::vector<std::string> paths, std::chrono::milliseconds interval,
                                           bool allows_gaps, TextRules rules);

}  // namespace millrace::detail
