#include <millrace/operators/connectors/host/generator_source.hpp>

namespace millrace::detail {

void IndexRange::save(Snapshot& snapshot) const {
  snapshot.put_made("next index", next.load());
  snapshot.put_made("count", std::uint64_t{end});
}

std::optional<std::string> IndexRange::change_since(const Restored& restored) const {
  for (const std::uint64_t count : restored.all<std::uint64_t>("count")) {
    if (count != end) return fmt::format("its number of records has changed from {} to {}", count, end);
  }
  return std::nullopt;
}

void IndexRange::restore(const Restored& restored) {
  if (const auto change = restored.had_ended() ? change_since(restored) : std::nullopt)
    restored.refuse("its input had ended, and since then " + *change);
  restored.inherit<std::uint64_t>("next index", [&](std::uint64_t index) {
    if (index > end) restored.refuse(fmt::format("it had read {} records, and now has only {}", index, end));
    next = index;
  });
}

}  // namespace millrace::detail
