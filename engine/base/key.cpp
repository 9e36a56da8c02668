#include <millrace/engine/base/key.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace::detail {

std::uint64_t hash_bytes(std::string_view bytes) noexcept { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace millrace::detail
