#pragma once

#include <millrace/operators/keyed/aggregation.hpp>
#include <millrace/operators/state/query_mailbox.hpp>

namespace millrace::detail {

/// An Aggregation that also answers questions for a key's result so far.
template <class K, class Base>
class Queried final : public Base {
  using Base::context_;
  using Result = Base::Function::Result;

 public:
  template <class Make, class KeyOf>
  Queried(OperatorContext& context, const Make& make, KeyOf key_of, std::shared_ptr<QueryMailbox> mailbox)
      : Base(context, make, std::move(key_of)), mailbox_(std::move(mailbox)) {}

  static StateSpec state_spec(const auto& given, const auto& key_of, const auto& /*mailbox*/) {
    return Base::state_spec(given, key_of);
  }

  void start() override { mailbox_->join(context_); }

  void on_wake() override {
    mailbox_->serve(context_, [this](KeyHash hash, const void* key, void* answer) {
      Answer out{*static_cast<std::optional<Result>*>(answer)};
      if (const KeyId id = this->store_.find(hash, *static_cast<const K*>(key)))
        this->function_.emit(this->store_.read(id).key, this->store_.read(id).value, out);
    });
  }

  void finish() override {
    mailbox_->close();
    Base::finish();
  }

  void close() override {
    mailbox_->leave(context_);
    if (!context_.has_successor()) mailbox_->close();
    Base::close();
  }

 private:
  /// Stands in for an outlet.
  struct Answer {
    template <class, class... Arguments>
    void emit(Arguments&&... arguments) {
      result.emplace(std::forward<Arguments>(arguments)...);
    }

    std::optional<Result>& result;
  };

  std::shared_ptr<QueryMailbox> mailbox_;
};

}  // namespace millrace::detail
