#include <millrace/engine/vectors/kernels.hpp>

#include <millrace/engine/base/error.hpp>

#include <cstdlib>

namespace millrace::detail {
namespace {

const Kernels& choose_kernels() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const char* const wanted = std::getenv("MILLRACE_VECTORS");  // NOLINT(concurrency-mt-unsafe): we never set one
  if (wanted == nullptr || *wanted == '\0') return *supported.front();
  std::string names;
  for (const Kernels* candidate : supported) {
    if (candidate->name == wanted) return *candidate;
    names.append(names.empty() ? "" : ", ").append(candidate->name);
  }
  throw Error("MILLRACE_VECTORS is \"{}\", and this processor has only {}. Choose one of those, or unset it.", wanted,
              names);
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace millrace::detail
