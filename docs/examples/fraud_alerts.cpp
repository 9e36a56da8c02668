// Alerts on a tiny payment that a large one follows within a minute. Try it on docs/examples/payments.jsonl.

#include <millrace/millrace.hpp>

using namespace std::chrono_literals;

struct Payment {
  std::int64_t account;
  millrace::Timestamp time;
  double amount;
};
MILLRACE_RECORD(Payment, account, time, amount)

class DetectFraud {
  using Context = millrace::KeyedProcessContext<std::int64_t, std::string>;

 public:
  void open(millrace::RuntimeContext& context) { watched_until_ = {context, "watched until"}; }

  void operator()(const Payment& payment, Context& context) const {
    if (const std::optional<millrace::Timestamp> until = watched_until_.value()) {
      if (payment.amount > 500 && payment.time <= *until)
        context.emit(fmt::format("account {} paid {} just after a trial payment", payment.account, payment.amount));
      context.delete_event_time_timer(*until);
      watched_until_.clear();
    }
    if (payment.amount < 1) {
      watched_until_.update(payment.time + 1min);
      context.register_event_time_timer(payment.time + 1min);
    }
  }

  /// Forgets an account that has stayed quiet, so that state does not grow for ever.
  void on_timer(millrace::Timestamp /*time*/, Context& /*context*/) const { watched_until_.clear(); }

 private:
  millrace::ValueState<millrace::Timestamp> watched_until_;
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string file;
    arguments.positional("FILE", file, "Payments as JSON lines, or - for stdin").parse();

    env.read_json_lines<Payment>(file)
        .with_event_time(&Payment::time, millrace::ascending())
        .key_by(&Payment::account)
        .process<std::string>(DetectFraud{})
        .print();
    env.execute();
  });
}
