#include <millrace/engine/runtime/fault_site.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/runtime/key_hasher.hpp>

namespace millrace::detail {
namespace {

/// Our own errors already say what to do.
std::string cause_and_remedy(const Node& node) {
  const std::string_view way_out =
      node.on_malformed == OnMalformed::fail
          ? "correct the input, or call skip_malformed() or malformed_to(tag) on this operator"
          : "or correct the input";
  try {
    throw;
  } catch (const MisreadInput& error) {
    return error.what();
  } catch (const MalformedRecord& error) {
    return fmt::format("{}. Change the record type or its options, {}.", error.what(), way_out);
  } catch (const Error& error) {
    return error.what();
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    return fmt::format("{}{} Handle that exception in the function, {}.", cause, cause.ends_with('.') ? "" : ".",
                       way_out);
  } catch (...) {
    return fmt::format("the function threw something that is not a std::exception. Handle it there.");
  }
}

}  // namespace

void FaultSite::hash_keys(KeyHasher& hasher, Batch& batch) const {
  FaultSite site = *this;
  site.in_key_function = true;
  Row row = 0;
  site.guard(row, [&] { hasher.hash(batch, batch.add_hashes(), row); });
}

void FaultSite::fail(Row row) const {
  if (subtask.before_failing) subtask.before_failing();
  const std::string rank = subtask.job.settings().placement.error_prefix();
  subtask.job.fail(with_cause(Error("{}{}: {}", rank, describe(row), cause_and_remedy(step.node))));
  throw Halted{};  // NOLINT(*-exception-baseclass)
}

std::string FaultSite::describe(Row row) const {
  const Node& node = step.node;
  std::string place = fmt::format("{}operator \"{}\"", in_key_function ? "the key of " : "", node.name);
  if (!node.is_helper && !node.name.starts_with(node.kind)) place += fmt::format(" ({})", node.kind);
  if (step.parallelism > 1 && !in_key_function)
    place += fmt::format(", subtask {} of {}", subtask.index + 1, step.parallelism);
  const bool counts_records = !step.links.empty() && !node.is_helper && !in_key_function;
  return row < Cursor::kFirstSyntheticRow && (counts_records || locate(row))
             ? fmt::format("{}, {}", place, position(row))
             : place;
}

std::string FaultSite::position(Row row) const {
  return locate(row).value_or(fmt::format("input record {}", earlier_records + row + 1));
}

std::optional<std::string> FaultSite::locate(Row row) const {
  if (source != nullptr) return source->locate(row);
  if (upstream == nullptr) return std::nullopt;
  const std::optional<Row> origin = upstream_outlet->origin_of(row);
  return origin ? upstream->locate(*origin) : std::nullopt;
}

}  // namespace millrace::detail
