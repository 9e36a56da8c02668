#include <millrace/engine/base/running_hash.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace::detail {

struct RunningHash::State : XXH3_state_t {};

RunningHash::RunningHash() : state_(std::make_unique<State>()) { XXH3_64bits_reset(state_.get()); }
RunningHash::~RunningHash() = default;

void RunningHash::add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
std::uint64_t RunningHash::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace millrace::detail
