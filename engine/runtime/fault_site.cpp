#include <millrace/engine/runtime/fault_site.hpp>

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/runtime/key_hasher.hpp>

namespace millrace::detail {
namespace {

/// Our own errors already say what to do.
std::string cause_and_remedy() {
  constexpr std::string_view kRemedy = "Handle that exception in the function, or correct the input.";
  try {
    throw;
  } catch (const MalformedRecord& error) {
    return fmt::format("{}. Correct the input, or the record type.", error.what());
  } catch (const Error& error) {
    return error.what();
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    return fmt::format("{}{} {}", cause, cause.ends_with('.') ? "" : ".", kRemedy);
  } catch (...) {
    return fmt::format("the function threw something that is not a std::exception. {}", kRemedy);
  }
}

}  // namespace

void FaultSite::hash_keys(KeyHasher& hasher, Batch& batch) const {
  batch.columns.hashes.resize(batch.capacity());
  FaultSite site = *this;
  site.in_key_function = true;
  Row row = 0;
  site.guard(row, [&] { hasher.hash(batch, batch.columns.hashes.data(), row); });
}

void FaultSite::fail(Row row) const {
  if (subtask.before_failing) subtask.before_failing();
  try {
    std::throw_with_nested(Error("{}: {}", describe(row), cause_and_remedy()));
  } catch (...) {
    subtask.job.fail(std::current_exception());
  }
  throw Halted{};  // NOLINT(*-exception-baseclass)
}

std::string FaultSite::describe(Row row) const {
  const Node& node = step.node;
  std::string place = fmt::format("{}operator \"{}\"", in_key_function ? "the key of " : "", node.name);
  if (!node.is_helper && !node.name.starts_with(node.kind)) place += fmt::format(" ({})", node.kind);
  if (step.parallelism > 1 && !in_key_function)
    place += fmt::format(", subtask {} of {}", subtask.index + 1, step.parallelism);
  if (row == Cursor::kNoRow) return place;
  if (const std::optional<std::string> origin = locate(row)) return fmt::format("{}, {}", place, *origin);
  if (step.links.empty() || node.is_helper || in_key_function) return place;
  return fmt::format("{}, input record {}", place, earlier_records + row + 1);
}

std::optional<std::string> FaultSite::locate(Row row) const {
  if (source != nullptr) return source->locate(row);
  if (upstream == nullptr) return std::nullopt;
  const std::optional<Row> origin = upstream_outlet->origin_of(row);
  return origin && *origin != Cursor::kNoRow ? upstream->locate(*origin) : std::nullopt;
}

}  // namespace millrace::detail
