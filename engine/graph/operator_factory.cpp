#include <millrace/engine/graph/operator_factory.hpp>

namespace millrace::detail {

OperatorFactory::OperatorFactory(Make make, std::optional<StateSpec> state)
    : make_(std::make_shared<const Make>(std::move(make))),
      state_(state ? std::make_shared<const StateSpec>(*std::move(state)) : nullptr) {}

OperatorFactory OperatorFactory::keeping(StateSpec state) const {
  OperatorFactory factory = *this;
  factory.state_ = std::make_shared<const StateSpec>(std::move(state));
  return factory;
}

OperatorFactory OperatorFactory::once(bool is_single_use) const {
  OperatorFactory factory = *this;
  factory.is_single_use_ = is_single_use;
  return factory;
}

}  // namespace millrace::detail
