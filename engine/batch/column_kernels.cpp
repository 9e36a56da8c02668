#include <millrace/engine/batch/column_kernels.hpp>

#include <millrace/engine/core/cpu.hpp>

#include <bit>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace millrace::detail {
namespace {

/// How far a vector loop got. The plain loop does the rest.
struct Sifted {
  Row rows = 0;
  Row found = 0;
};

#ifdef __x86_64__
[[gnu::target("avx512f,popcnt")]] Sifted select_by_sixteens(std::span<const KeyHash> hashes, KeyHash least,
                                                            KeyHash width, Row* rows_out, KeyHash* hashes_out) {
  using Lanes [[gnu::vector_size(64)]] = std::uint32_t;
  Lanes rows{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Row row = 0;
  Row found = 0;
  for (; row + 16 <= hashes.size(); row += 16, rows += 16) {
    const __m512i some = _mm512_loadu_si512(&hashes[row]);
    const __mmask16 wanted = _mm512_cmple_epu32_mask(__m512i(Lanes(some) - least), __m512i(Lanes{} + width));
    _mm512_storeu_si512(rows_out + found, _mm512_maskz_compress_epi32(wanted, __m512i(rows)));
    _mm512_storeu_si512(hashes_out + found, _mm512_maskz_compress_epi32(wanted, some));
    found += static_cast<Row>(std::popcount(wanted));
  }
  return {row, found};
}

[[gnu::target("avx512f")]] Row skip_by_eights(const Millis* times, Row row, Row end, Millis limit) {
  while (row + 8 <= end && _mm512_cmpgt_epi64_mask(_mm512_loadu_si512(times + row), _mm512_set1_epi64(limit)) == 0)
    row += 8;
  return row;
}
#endif

}  // namespace

Row select_hashes(std::span<const KeyHash> hashes, KeyHash least, KeyHash greatest, Row* rows_out,
                  KeyHash* hashes_out) {
  Sifted done;
#ifdef __x86_64__
  if (has_masked_vectors()) done = select_by_sixteens(hashes, least, greatest - least, rows_out, hashes_out);
#endif
  Row found = done.found;
  for (Row row = done.rows; row < hashes.size(); ++row) {
    rows_out[found] = row;
    hashes_out[found] = hashes[row];
    found += hashes[row] - least <= greatest - least ? 1 : 0;
  }
  return found;
}

Row first_above(const Millis* times, Row begin, Row end, Millis limit) {
#ifdef __x86_64__
  if (has_masked_vectors() && begin < end && times[begin] <= limit) begin = skip_by_eights(times, begin, end, limit);
#endif
  while (begin < end && times[begin] <= limit) ++begin;
  return begin;
}

}  // namespace millrace::detail
