#include <millrace/engine/base/configuration.hpp>

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <algorithm>

namespace millrace {

std::optional<std::chrono::nanoseconds> detail::parse_duration(std::string_view text) {
  constexpr absl::Duration kLongest = absl::Hours(100 * 365 * 24);
  absl::Duration span;
  if (!absl::ParseDuration(absl::StrReplaceAll(std::string(text), {{"min", "m"}}), &span)) return std::nullopt;
  return absl::ToChronoNanoseconds(std::clamp(span, -kLongest, kLongest));
}

std::string detail::duration_text(std::chrono::nanoseconds span) {
  return absl::FormatDuration(absl::FromChrono(span));
}

}  // namespace millrace
