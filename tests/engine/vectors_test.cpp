// Each kind of vector code that this processor has, against the plain code. It needs no more of Millrace than
// engine/vectors, so that ./dev test all can also build it for Arm, and run it in an emulator.

#include <millrace/engine/vectors/kernels.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <limits>
#include <random>

namespace millrace::test {
namespace {

using detail::Kernels;
using detail::kPlainKernels;
using detail::kVectorSlack;

class Vectors : public testing::TestWithParam<const Kernels*> {
 protected:
  /// Sizes on both sides of each multiple of a vector's width.
  static constexpr std::size_t kLongest = 200;

  /// Often one of the values at which a signed and an unsigned comparison differ.
  template <class Number>
  Number any() {
    using Limits = std::numeric_limits<Number>;
    constexpr std::array<Number, 5> kEdges{Limits::min(), 0, Limits::max() / 2, Limits::max() / 2 + 1, Limits::max()};
    return random_() % 4 == 0 ? kEdges[random_() % kEdges.size()] : static_cast<Number>(random_());
  }

  template <class Number>
  std::vector<Number> some(std::size_t count) {
    std::vector<Number> numbers(count);
    std::ranges::generate(numbers, [this] { return any<Number>(); });
    return numbers;
  }

  const Kernels& tested = *GetParam();

 private:
  std::mt19937_64 random_{5};
};

INSTANTIATE_TEST_SUITE_P(, Vectors, testing::ValuesIn(detail::supported_kernels()),
                         [](const auto& kind) { return std::string(kind.param->name); });

TEST(VectorKinds, IncludeThoseOfThisProcessor) {
  const auto has = [](std::string_view name) {
    return std::ranges::count(detail::supported_kernels(), name, &Kernels::name) == 1;
  };
#ifdef __x86_64__
  EXPECT_EQ(has("avx2"), static_cast<bool>(__builtin_cpu_supports("avx2")));
  EXPECT_EQ(has("avx512"), static_cast<bool>(__builtin_cpu_supports("avx512bw")));
#elifdef __aarch64__
  EXPECT_TRUE(has("neon"));
#endif
  EXPECT_TRUE(has("plain"));
}

TEST_P(Vectors, SelectTheHashesInARange) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::uint32_t> hashes = some<std::uint32_t>(size);
    const auto [least, greatest] = std::ranges::minmax(some<std::uint32_t>(2));
    std::vector<std::uint32_t> indexes(size);
    std::vector<std::uint32_t> values(size);
    const std::size_t count = tested.select_hashes(hashes, least, greatest, indexes.data(), values.data());
    std::size_t found = 0;
    for (std::size_t at = 0; at < size; ++at) {
      if (hashes[at] < least || hashes[at] > greatest) continue;
      ASSERT_EQ(indexes[found], at) << size;
      ASSERT_EQ(values[found++], hashes[at]) << size;
    }
    ASSERT_EQ(count, found) << size;
  }
}

TEST_P(Vectors, FindTheFirstValueAboveALimit) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<std::int64_t> values = some<std::int64_t>(size);
    for (const std::int64_t limit : some<std::int64_t>(8)) {
      std::vector<std::int64_t> late = values;
      for (std::size_t at = any<std::size_t>() % (size + 1); at-- > 0;) late[at] = std::min(late[at], limit);
      ASSERT_EQ(tested.first_above(late, limit), kPlainKernels.first_above(late, limit)) << size;
    }
  }
}

TEST_P(Vectors, CountAByte) {
  for (std::size_t size = 0; size <= kLongest; ++size) {
    const std::vector<char> bytes = some<char>(size);
    const std::string_view text(bytes.data(), size);
    for (const char wanted : some<char>(8))
      ASSERT_EQ(tested.count_byte(text, wanted), kPlainKernels.count_byte(text, wanted)) << size;
  }
}

TEST_P(Vectors, FindTheBytesOfASetAndNoneInTheSlack) {
  const auto find = [](const Kernels& kernels, std::string_view text, detail::ByteSet wanted) {
    std::vector<std::uint32_t> positions(text.size() + kVectorSlack);
    const detail::FoundBytes found = kernels.find_bytes(text, wanted, positions.data());
    positions.resize(found.count);
    return std::pair(positions, found.is_ascii);
  };
  for (std::size_t round = 0; round <= 4 * kLongest; ++round) {
    const std::size_t size = round / 4;
    std::vector<char> bytes = some<char>(std::max(size, kVectorSlack));
    const std::size_t beyond_ascii = std::array{size, size / 2, std::size_t{1}, std::size_t{0}}[round % 4];
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      if (at >= size || at + beyond_ascii < size) bytes[at] &= 0x7F;
    }
    const auto [least, greatest] = std::ranges::minmax(some<std::uint8_t>(2));
    detail::ByteSet wanted{any<char>(), any<char>(), static_cast<char>(least), static_cast<char>(greatest)};
    if (round % 3 == 0) wanted = detail::ByteSet::only(bytes[size / 3]);
    ASSERT_EQ(find(tested, {bytes.data(), size}, wanted), find(kPlainKernels, {bytes.data(), size}, wanted)) << size;
  }
}

}  // namespace
}  // namespace millrace::test
