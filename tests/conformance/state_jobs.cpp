#include "run.hpp"

#include <algorithm>

namespace conformance {
namespace {

using namespace millrace;
using Context = KeyedProcessContext<std::string, std::string>;
using Number = std::int64_t;

std::vector<Rec> copy_of(const ListState<Rec>& state) { return {state.get().begin(), state.get().end()}; }

void process_keyed(Run& run, const auto& function) { run.out(run.keyed().process<std::string>(function)); }

void value_state(Run& run) {
  process_keyed(run, [](const Rec& r, Context& context) {
    const ValueState<Number> last(context, "last");
    context.emit(line(r.key, last.value(), r.value));
    r.value == 0 ? last.clear() : last.update(r.value);
  });
}

void list_state(Run& run) {
  process_keyed(run, [size = run.number("size"), keep = run.number("keep")](const Rec& r, Context& context) {
    const ListState<Rec> buffer(context, "buffer");
    buffer.add(r);
    if (std::ssize(buffer.get()) < size) return;
    context.emit(line(r.key, list(buffer.get(), &Rec::value)));
    buffer.update({buffer.get().begin() + (size - keep), buffer.get().begin() + size});
  });
}

void map_state(Run& run) {
  process_keyed(run, [slots = run.number("slots")](const Rec& r, Context& context) {
    const MapState<Number, Number> sums(context, "sums");
    const Number slot = r.ts % slots;
    if (r.value < 0) sums.clear();
    if (r.value == 0) sums.remove(slot);
    if (r.value > 0) sums.put(slot, (sums.contains(slot) ? *sums.get(slot) : 0) + r.value);
    context.emit(line(
        r.key, list(sums.entries(), [](const auto& entry) { return word(entry.first) + "=" + word(entry.second); })));
  });
}

struct ReduceAndAggregate {
  void open(RuntimeContext& context) {
    mixed = {context, "mixed", mix};
    totals = {context, "totals"};
  }

  void operator()(const Rec& r, Context& context) {
    r.value == 0 ? mixed.clear() : mixed.add(r.value);
    r.value == 0 ? totals.clear() : totals.add(r);
    context.emit(line(r.key, mixed.get(), totals.get()));
  }

  ReducingState<Number> mixed;
  AggregatingState<Rec, CountAndSum> totals;
};

struct Timers {
  void operator()(const Rec& r, Context& context) const {
    context.register_event_time_timer(at(r.value));
    context.emit(line(r.key, "set", r.value, millis_of(context.current_watermark())));
  }
  static void on_timer(Timestamp time, Context& context) {
    context.emit(line(context.key(), "fired", millis_of(time), millis_of(context.current_watermark())));
  }
};

struct TimerDelete {
  void operator()(const Rec& r, Context& context) const {
    const ValueState<Timestamp> deadline(context, "deadline");
    if (deadline.value()) context.delete_event_time_timer(*deadline.value());
    if (r.value == 0) return;
    deadline.update(at(r.ts) + timeout);
    context.register_event_time_timer(at(r.ts) + timeout);
  }
  static void on_timer(Timestamp /*time*/, Context& context) { context.emit(line(context.key(), "idle")); }

  Duration timeout;
};

struct TimerChain {
  void open(RuntimeContext& context) { left = {context, "left"}; }

  void operator()(const Rec& r, Context& context) const {
    left.update(r.value);
    context.register_event_time_timer(at(r.ts));
  }

  void on_timer(Timestamp time, Context& context) const {
    context.emit(line(context.key(), left.value()));
    if (*left.value() <= 0) return;
    left.update(*left.value() - 1);
    context.register_event_time_timer(time + step);
  }

  Duration step;
  ValueState<Number> left{};
};

struct Dedup {
  void open(RuntimeContext& context) { seen = {context, "seen"}; }

  void operator()(const Rec& r, Context& context) const {
    if (!seen.empty()) return;
    seen.update(true);
    context.register_event_time_timer(at(r.ts) + ttl);
    context.emit(context.key());
  }
  void on_timer(Timestamp /*time*/, Context& /*context*/) const { seen.clear(); }

  Duration ttl;
  ValueState<bool> seen{};
};

void dedup(Run& run) {
  run.out(run.input()
              .key_by([](const Rec& r) { return r.key + "/" + word(r.value); })
              .process<std::string>(Dedup{run.millis("ttl")}));
}

struct Ranks {
  void open(RuntimeContext& context) { sums = {context, "sums"}; }

  void operator()(const Rec& r, Context& context) const {
    sums.add(r);
    context.register_event_time_timer(context.timestamp());
  }

  void on_timer(Timestamp /*time*/, Context& context) const {
    std::vector<Rec> all = copy_of(sums);
    std::ranges::sort(all, {}, [](const Rec& r) { return std::pair(-r.value, r.key); });
    for (std::size_t rank = 0; rank < all.size() && std::cmp_less(rank, count); ++rank)
      context.emit(line(context.key(), rank + 1, all[rank].key, all[rank].value));
    sums.clear();
  }

  Number count;
  ListState<Rec> sums{};
};

void top_n(Run& run) {
  const auto window_end = [size = run.number("size")](const Rec& r) {
    return word(r.ts - (r.ts % size + size) % size + size);
  };
  run.out(run.keyed()
              .window(tumbling(run.millis("size")))
              .drop_late()
              .reduce(add)
              .key_by(window_end)
              .process<std::string>(Ranks{run.number("n")}));
}

struct Pairs {
  void open(RuntimeContext& context) {
    firsts = {context, "firsts"};
    seconds = {context, "seconds"};
  }

  void first(const Rec& r, Context& context) const {
    if (seconds.empty()) return firsts.add(r);
    context.emit(line(r.key, r.value, seconds.get().front().value));
    seconds.remove_first();
  }

  void second(const Rec& r, Context& context) const {
    if (firsts.empty()) return seconds.add(r);
    context.emit(line(r.key, firsts.get().front().value, r.value));
    firsts.remove_first();
  }

  ListState<Rec> firsts;
  ListState<Rec> seconds;
};

struct Replies {
  void open(RuntimeContext& context) { replies = {context, "replies"}; }
  void first(const Rec& r, Context& context) const { context.register_event_time_timer(at(r.ts) + timeout); }
  void second(const Rec& r, Context& /*context*/) const { replies.add(r); }

  void on_timer(Timestamp time, Context& context) const {
    std::vector<Rec> timely = copy_of(replies);
    std::erase_if(timely, [&](const Rec& r) { return at(r.ts) < time - timeout || at(r.ts) > time; });
    context.emit(line(context.key(), list(timely, &Rec::value)));
  }

  Duration timeout;
  ListState<Rec> replies{};
};

struct Limits {
  void open(RuntimeContext& context) {
    limits = {context, "limits"};
    waiting = {context, "waiting"};
  }

  void first(const Rec& r, Context& context) const {
    waiting.add(r);
    context.register_event_time_timer(at(r.ts));
  }
  void second(const Rec& r, Context& /*context*/) const { limits.put(at(r.ts), r.value); }

  void on_timer(Timestamp time, Context& context) const {
    const auto later = limits.entries().upper_bound(time);
    const std::optional<Number> limit =
        later == limits.entries().begin() ? std::nullopt : std::optional(std::prev(later)->second);
    std::vector<Rec> rest;
    for (const Rec& r : waiting.get()) at(r.ts) == time ? context.emit(line(r.key, r.value, limit)) : rest.push_back(r);
    waiting.update(std::move(rest));
  }

  BroadcastState<Timestamp, Number> limits;
  ListState<Rec> waiting;
};

}  // namespace

Jobs state_jobs() {
  return {
      {"value_state", value_state},
      {"list_state", list_state},
      {"map_state", map_state},
      {"reducing_aggregating_state", [](Run& run) { process_keyed(run, ReduceAndAggregate{}); }},
      {"timers", [](Run& run) { process_keyed(run, Timers{}); }},
      {"timer_delete", [](Run& run) { process_keyed(run, TimerDelete{run.millis("timeout")}); }},
      {"timer_chain", [](Run& run) { process_keyed(run, TimerChain{run.millis("step")}); }},
      {"dedup", dedup},
      {"top_n", top_n},
      {"co_process_pairs", [](Run& run) { run.out(run.keyed().connect(run.keyed2()).process<std::string>(Pairs{})); }},
      {"co_process_timeout",
       [](Run& run) {
         run.out(run.keyed().connect(run.keyed2()).process<std::string>(Replies{run.millis("timeout")}));
       }},
      {"broadcast_state",
       [](Run& run) { run.out(run.keyed().connect(run.input2().broadcast()).process<std::string>(Limits{})); }}};
}

}  // namespace conformance
