#include <millrace/operators/state/states.hpp>

namespace millrace::detail {

void throw_not_keyed(std::string_view name) {
  throw Error("state {} is asked for outside a keyed process function. Use key_by(...).process(...).", excerpt(name));
}

void throw_unopened_state() {
  throw Error("a state is used that has no name. Assign it in open(), as in state = {context, \"name\"}.");
}

}  // namespace millrace::detail
