#pragma once

#include <millrace/engine/runtime/operator.hpp>

#include <deque>
#include <functional>
#include <memory>

namespace millrace::detail {

/// What a test has told one input to do, and it has not done yet.
struct Script {
  std::deque<std::function<void(OperatorContext&)>> actions;
  bool timed = false;
  bool closed = false;
};

/// Does one action for each turn.
class ScriptedSource final : public Source {
 public:
  ScriptedSource(OperatorContext& context, std::shared_ptr<Script> script)
      : context_(context), script_(std::move(script)) {}

  Taken take(Row /*records*/) override {
    if (!script_->actions.empty()) return Taken::some;
    return script_->closed ? Taken::end : Taken::nothing;
  }

  void emit() override {
    script_->actions.front()(context_);
    script_->actions.pop_front();
  }

 private:
  OperatorContext& context_;
  std::shared_ptr<Script> script_;
};

}  // namespace millrace::detail
