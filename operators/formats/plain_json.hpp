#pragma once

#include <bit>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace millrace::detail {

/// The first quote, backslash, control character or byte beyond ASCII, or else `end`.
inline const char* skip_plain_json(const char* at, const char* end) {
#ifdef __SSE2__
  for (; end - at >= 16; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const __m128i special = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) | _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')) |
                            _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '));
    if (const auto marks = static_cast<unsigned>(_mm_movemask_epi8(special)); marks != 0)
      return at + std::countr_zero(marks);
  }
#endif
  while (at != end && *at != '"' && *at != '\\' && static_cast<signed char>(*at) >= ' ') ++at;
  return at;
}

}  // namespace millrace::detail
