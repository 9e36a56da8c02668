#pragma once

#include <millrace/engine/serialization/schema.hpp>

#include <functional>
#include <map>
#include <memory>

namespace millrace::detail {

class Operator;
class OperatorContext;

/// What is known of an operator's state before it runs. A checkpoint is held against it.
struct StateSpec {
  /// A section that the operator can restore from.
  struct SectionSpec {
    std::string name;
    SchemaOf schema;  ///< If it is `keyed`, that of a pair of a key and its value.
    bool keyed = false;
  };

  bool is_keyed() const { return !sections.empty() && sections.front().keyed; }

  std::vector<SectionSpec> sections{};  ///< With none, it saves only a watermark.
  /// The settings that give the state its meaning, in words. One that is not known is empty.
  std::map<std::string, std::string> settings{};
  std::string subject{};  ///< What it reads or writes.
};

/// Makes a node's operator, once for each subtask. Copies share the user's function.
class OperatorFactory {
 public:
  using Make = std::function<std::unique_ptr<Operator>(OperatorContext&)>;

  OperatorFactory() = default;
  explicit OperatorFactory(Make make, std::optional<StateSpec> state = std::nullopt);

  /// A copy of this factory that declares the operator's state.
  OperatorFactory keeping(StateSpec state) const;

  /// A copy of this factory, for an operator that uses something up, and so cannot be made again after a failure.
  OperatorFactory once(bool is_single_use = true) const;

  explicit operator bool() const { return make_ != nullptr; }
  const Make& function() const { return *make_; }

  /// Null if it has none, or only what its function declares.
  const StateSpec* state() const { return state_.get(); }
  bool is_single_use() const { return is_single_use_; }

  /// Tells operators with different functions apart, within one build of a program.
  std::string_view signature() const { return make_ ? make_->target_type().name() : ""; }

 private:
  std::shared_ptr<const Make> make_;
  std::shared_ptr<const StateSpec> state_;
  bool is_single_use_ = false;
};

}  // namespace millrace::detail
