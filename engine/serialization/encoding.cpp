#include <millrace/engine/serialization/encoding.hpp>

#include <millrace/engine/base/error.hpp>

#include <algorithm>
#include <utility>

namespace millrace::detail {

std::string Encoder::take() {
  buffer_.resize(std::exchange(size_, 0));
  return std::exchange(buffer_, {});
}

void Encoder::grow(std::size_t more) { buffer_.resize(std::max(size_ + more + 256, buffer_.size() * 2)); }

void Decoder::throw_malformed() { throw Error("saved state does not fit its own schema."); }

}  // namespace millrace::detail
