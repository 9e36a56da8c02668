// Highway includes this file once for each kind of processor, each time in a namespace of its own.
//
// Only its headers are used. Its library, which could choose among the kinds, spends 3 ms on a timer as it loads.

#include <millrace/engine/vectors/kernels.hpp>

#include <array>
#include <bit>
#include <type_traits>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#define HWY_DISABLE_PCLMUL_AES  // The x86 targets then need no more than the levels that the compiler can test for.
#define HWY_IS_DEBUG_BUILD 0    // Its assertions would need its library.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE <millrace/engine/vectors/highway.cpp>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
HWY_BEFORE_NAMESPACE();
namespace millrace::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Bytes = hn::ScalableTag<std::int8_t>;
using Words = hn::ScalableTag<std::int32_t>;

/// For each pattern of eight bits, the indexes of those that are set.
alignas(64) constexpr auto kSetBits = [] {
  std::array<std::array<std::int32_t, 8>, 256> table{};
  for (unsigned pattern = 0; pattern < table.size(); ++pattern) {
    std::size_t found = 0;
    for (unsigned rest = pattern; rest != 0; rest &= rest - 1) table[pattern][found++] = std::countr_zero(rest);
  }
  return table;
}();

// Lanes are signed, as most processors compare only those.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const void* values) {
  return hn::LoadU(tag, static_cast<const hn::TFromD<Tag>*>(values));
}

template <class Tag>
HWY_INLINE void store(Tag tag, hn::Vec<Tag> lanes, void* values) {
  hn::StoreU(lanes, tag, static_cast<hn::TFromD<Tag>*>(values));
}

template <class Tag, class Value>
HWY_INLINE hn::Vec<Tag> all(Tag tag, Value value) {
  return hn::Set(tag, static_cast<hn::TFromD<Tag>>(value));
}

/// Whether each lane is in [least, greatest] as an unsigned number. The range is first moved to the lowest signed ones.
template <class Tag, class Value>
HWY_INLINE hn::Mask<Tag> within(Tag tag, hn::Vec<Tag> lanes, Value least, Value greatest) {
  using Unsigned = std::make_unsigned_t<Value>;
  const auto shift = static_cast<Unsigned>(hwy::SignMask<Unsigned>() - static_cast<Unsigned>(least));
  return hn::Not(hn::Gt(hn::Add(lanes, all(tag, shift)), all(tag, static_cast<Unsigned>(greatest) + shift)));
}

template <class Tag>
HWY_INLINE std::uint64_t bits_of(Tag tag, hn::Mask<Tag> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

/// The indexes of the bits that are set, of as many as there are lanes. Only AVX-512 has an instruction for that.
template <class Tag>
HWY_INLINE hn::Vec<Tag> indexes_of(Tag tag, std::uint64_t bits) {
  if constexpr (hn::MaxLanes(Tag()) > 8) {
    return hn::Compress(hn::Iota(tag, 0), hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits)));
  } else {
    return hn::Load(tag, kSetBits[bits].data());
  }
}

std::size_t select_hashes(std::span<const std::uint32_t> hashes, std::uint32_t least, std::uint32_t greatest,
                          std::uint32_t* indexes_out, std::uint32_t* hashes_out) {
  const Words tag;
  std::size_t at = 0;
  std::size_t found = 0;
  const std::size_t whole = hashes.size() - hashes.size() % hn::Lanes(tag);
#pragma GCC unroll 4
  for (auto first = hn::Zero(tag); at != whole; at += hn::Lanes(tag)) {
    const auto some = load(tag, hashes.data() + at);
    const std::uint64_t wanted = bits_of(tag, within(tag, some, least, greatest));
    const auto chosen = indexes_of(tag, wanted);
    store(tag, hn::Add(first, chosen), indexes_out + found);
    store(tag, hn::TableLookupLanes(some, hn::IndicesFromVec(tag, chosen)), hashes_out + found);
    found += hwy::PopCount(wanted);
    first = hn::Add(first, all(tag, hn::Lanes(tag)));
  }
  for (; at < hashes.size(); ++at) {
    indexes_out[found] = static_cast<std::uint32_t>(at);
    hashes_out[found] = hashes[at];
    found += hashes[at] - least <= greatest - least ? 1 : 0;
  }
  return found;
}

std::size_t first_above(std::span<const std::int64_t> values, std::int64_t limit) {
  const hn::ScalableTag<std::int64_t> tag;
  std::size_t at = 0;
  for (; at + hn::Lanes(tag) <= values.size(); at += hn::Lanes(tag)) {
    const auto above = hn::Gt(load(tag, values.data() + at), all(tag, limit));
    if (!hn::AllFalse(tag, above)) return at + static_cast<std::size_t>(hn::FindFirstTrue(tag, above));
  }
  return at + kPlainKernels.first_above(values.subspan(at), limit);
}

std::size_t count_byte(std::string_view text, char wanted) {
  const Bytes tag;
  std::size_t at = 0;
  std::size_t count = 0;
  for (; at + hn::Lanes(tag) <= text.size(); at += hn::Lanes(tag))
    count += hn::CountTrue(tag, hn::Eq(load(tag, text.data() + at), all(tag, wanted)));
  return count + kPlainKernels.count_byte(text.substr(at), wanted);
}

/// Writes `first` plus the index of each set bit. It has no branch on how many there are, which would be a guess.
HWY_INLINE std::uint32_t* write_positions(std::uint64_t bits, std::size_t first, std::uint32_t* out) {
  const Words tag;
  constexpr std::size_t kLanes = hn::MaxLanes(tag);
  auto firsts = all(tag, first);
#pragma GCC unroll 16
  for (std::size_t at = 0; at < 64; at += kLanes) {
    const std::uint64_t some = bits >> at & ((1U << kLanes) - 1);
    store(tag, hn::Add(firsts, indexes_of(tag, some)), out);
    out += hwy::PopCount(some);
    firsts = hn::Add(firsts, all(tag, kLanes));
  }
  return out;
}

/// Quicker than that where two bits are the most that is usual.
HWY_INLINE std::uint32_t* write_few_positions(std::uint64_t bits, std::size_t first, std::uint32_t* out) {
  const std::size_t count = hwy::PopCount(bits);
  if (count > 2) return write_positions(bits, first, out);
  out[0] = static_cast<std::uint32_t>(first) + static_cast<std::uint32_t>(std::countr_zero(bits));
  out[1] = static_cast<std::uint32_t>(first) + static_cast<std::uint32_t>(std::countr_zero(bits & (bits - 1)));
  return out + count;
}

/// A search for a single byte is for line ends, which are few.
template <bool kIsOneByte>
FoundBytes find_in_chunks(std::string_view text, ByteSet wanted, std::uint32_t* positions_out) {
  const Bytes tag;
  std::uint32_t* out = positions_out;
  auto all_bytes = hn::Zero(tag);
  for (std::size_t chunk = 0; chunk < text.size(); chunk += 64) {
    const std::size_t overlap = chunk > 0 && text.size() - chunk < 64 ? chunk + 64 - text.size() : 0;
    std::uint64_t bits = 0;
#pragma GCC unroll 4
    for (std::size_t at = 0; at < 64; at += hn::MaxLanes(tag)) {
      const auto bytes = load(tag, text.data() + chunk - overlap + at);
      auto found = hn::Eq(bytes, all(tag, wanted.one));
      if constexpr (!kIsOneByte) {
        found = hn::Or(found, hn::Eq(bytes, all(tag, wanted.other)));
        found = hn::Or(found, within(tag, bytes, wanted.least, wanted.greatest));
      }
      bits |= bits_of(tag, found) << at;
      all_bytes = hn::Or(all_bytes, bytes);
    }
    bits >>= overlap;
    if (text.size() < 64) bits &= (std::uint64_t{1} << text.size()) - 1;
    out = kIsOneByte ? write_few_positions(bits, chunk, out) : write_positions(bits, chunk, out);
  }
  return {static_cast<std::size_t>(out - positions_out), hn::AllFalse(tag, hn::Lt(all_bytes, hn::Zero(tag)))};
}

FoundBytes find_bytes(std::string_view text, ByteSet wanted, std::uint32_t* positions_out) {
  const bool is_one_byte = wanted.other == wanted.one && wanted.least == wanted.one && wanted.greatest == wanted.one;
  return (is_one_byte ? find_in_chunks<true> : find_in_chunks<false>)(text, wanted, positions_out);
}

constexpr Kernels named(std::string_view name) {
  return {name, hn::MaxLanes(Words()), select_hashes, first_above, count_byte, find_bytes};
}

}  // namespace
}  // namespace millrace::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace millrace::detail {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported;
#if HWY_TARGETS & HWY_AVX3
  static constexpr Kernels kAvx512 = N_AVX3::named("avx512");
  if (__builtin_cpu_supports("x86-64-v4")) supported.push_back(&kAvx512);
#endif
#if HWY_TARGETS & HWY_AVX2
  static constexpr Kernels kAvx2 = N_AVX2::named("avx2");
  if (__builtin_cpu_supports("x86-64-v3")) supported.push_back(&kAvx2);
#endif
#if HWY_TARGETS & HWY_SSE4
  static constexpr Kernels kSse4 = N_SSE4::named("sse4");
  if (__builtin_cpu_supports("x86-64-v2")) supported.push_back(&kSse4);
#endif
#if HWY_ARCH_ARM_A64
  static constexpr Kernels kNeon = HWY_STATIC_DISPATCH(named)("neon");
  supported.push_back(&kNeon);
#endif
  supported.push_back(&kPlainKernels);
  return supported;
}

}  // namespace millrace::detail
#endif
