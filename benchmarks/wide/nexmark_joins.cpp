// The Nexmark queries that join auctions to their sellers or their bids.

#include "nexmark.hpp"

#include <queue>
#include <span>

namespace bench::nexmark {
namespace {

// Query 3 lists the auctions of one category whose sellers live in one of three states.

using Listing = std::tuple<std::string, std::string, std::string, u64>;

constexpr auto kIsLocal = [](const Person& p) { return p.state == "OR" || p.state == "ID" || p.state == "CA"; };
constexpr auto kIsWanted = [](const Auction& auction) { return auction.category == kFirstCategory; };

Listing listing(const Person& seller, u64 auction) { return {seller.name, seller.city, seller.state, auction}; }

struct MatchSellers {
  using Context = millrace::KeyedProcessContext<u64, Listing>;

  void open(millrace::RuntimeContext& context) {
    seller = {context, "seller"};
    waiting = {context, "waiting"};
  }

  void first(const Person& person, Context& context) const {
    for (const u64 auction : waiting.get()) context.emit(listing(person, auction));
    waiting.clear();
    seller.update(person);
  }

  void second(const Auction& auction, Context& context) const {
    if (seller.value()) {
      context.emit(listing(*seller.value(), auction.id));
    } else {
      waiting.add(auction.id);
    }
  }

  millrace::ValueState<Person> seller;
  millrace::ListState<u64> waiting;
};

Totals q3_job(const Setup& setup) {
  return query(setup, [](const auto& all) {
    const auto sellers = only<Person>(all).filter(kIsLocal).key_by(&Person::id);
    const auto auctions = only<Auction>(all).filter(kIsWanted).key_by(&Auction::seller);
    return sellers.connect(auctions).template process<Listing>(MatchSellers());
  });
}

Totals q3_loop(const Setup& setup) {
  absl::flat_hash_map<u64, Person> sellers;
  return loop_over(events(setup), [&](Event event, Output& output) {
    keep(event);
    if (auto* person = std::get_if<Person>(&event); person != nullptr && kIsLocal(*person)) {
      Person& seller = sellers[person->id];
      seller = std::move(*person);
    } else if (const Auction* auction = std::get_if<Auction>(&event); auction != nullptr && kIsWanted(*auction)) {
      if (const auto seller = sellers.find(auction->seller); seller != sellers.end())
        output(listing(seller->second, auction->id));
    }
  });
}

// Queries 4 and 6 start from the sales: the highest bid of each auction that is in time and meets the reserve.

struct Sale {
  static Sale of(const Auction& a) { return {a.id, a.expires, a.seller, a.category, a.reserve, 0}; }

  void offer(const Bid& bid) {
    if (bid.time < time && bid.price >= reserve) price = std::max(price, bid.price);
  }

  u64 auction, time, seller, category, reserve, price;
};

struct CloseAuctions {
  using Context = millrace::KeyedProcessContext<u64, Sale>;

  void open(millrace::RuntimeContext& context) { sale = {context, "sale"}; }

  void operator()(const Event& event, Context& context) const {
    if (const Auction* auction = std::get_if<Auction>(&event)) {
      sale.update(Sale::of(*auction));
      context.register_event_time_timer(at(auction->expires));
    } else if (sale.value()) {
      sale.modify([&](std::optional<Sale>& own) { own->offer(std::get<Bid>(event)); });
    }
  }

  void on_timer(Timestamp /*time*/, Context& context) const {
    if (sale.value()->price > 0) context.emit(*sale.value());
    sale.clear();
  }

  millrace::ValueState<Sale> sale;
};

auto sales_of(const auto& all) {
  return all.filter([](const Event& event) { return !std::holds_alternative<Person>(event); })
      .key_by([](const Event& event) {
        const Bid* bid = std::get_if<Bid>(&event);
        return bid != nullptr ? bid->auction : std::get<Auction>(event).id;
      })
      .template process<Sale>(CloseAuctions());
}

/// Visits the sales in the order of their times, and then of their auctions.
void for_each_sale(const Setup& setup, auto visit) {
  using Expiry = std::pair<u64, u64>;
  absl::flat_hash_map<u64, Sale> open;
  std::priority_queue<Expiry, std::vector<Expiry>, std::greater<>> expiries;
  const auto close_before = [&](u64 time) {
    for (; !expiries.empty() && expiries.top().first < time; expiries.pop())
      if (const Sale sale = open.extract(expiries.top().second).mapped(); sale.price > 0) visit(sale);
  };
  loop_over(events(setup), [&](const Event& event, Output& /*output*/) {
    keep(event);
    if (const Auction* auction = std::get_if<Auction>(&event)) {
      close_before(auction->time);
      open.emplace(auction->id, Sale::of(*auction));
      expiries.emplace(auction->expires, auction->id);
    } else if (const Bid* bid = std::get_if<Bid>(&event)) {
      if (const auto sale = open.find(bid->auction); sale != open.end()) sale->second.offer(*bid);
    }
  });
  close_before(UINT64_MAX);
}

struct Prices {
  Prices operator+(const Prices& other) const { return {key, count + other.count, total + other.total}; }
  std::tuple<u64, u64> mean() const { return {key, total / count}; }

  u64 key, count, total;
};

template <u64 Sale::* kKey>
struct MeanPrice {
  Prices create_accumulator() const { return {}; }
  void add(const Sale& sale, Prices& prices) const { prices = Prices{sale.*kKey, 1, sale.price} + prices; }
  std::tuple<u64, u64> get_result(const Prices& prices) const { return prices.mean(); }
};

// Query 4 gives, every 5 s, the mean price in each category over the last 10 s.

Totals q4_job(const Setup& setup) {
  return timed_query(setup, [](const auto& all) {
    const auto windows = sales_of(all).key_by(&Sale::category).window(millrace::sliding(10s, 5s));
    return windows.aggregate(MeanPrice<&Sale::category>());
  });
}

Totals q4_loop(const Setup& setup) {
  Output output;
  const auto produce = [&](auto add) {
    for_each_sale(setup,
                  [&](const Sale& sale) { add(sale.time, sale.category, Prices{sale.category, 1, sale.price}); });
  };
  in_sliding_windows<Prices, 2>(5'000, produce, std::plus(), [&](const auto& results) {
    for (const auto& [category, prices] : results) output(prices.mean());
  });
  return output;
}

// Query 6 gives, at each sale, the mean price of its seller's last 10.

constexpr u64 kLastSales = 10;

/// A seller's sales come from several subtasks, so a window puts them in order first.
Totals q6_job(const Setup& setup) {
  const auto sort = [](u64 /*seller*/, std::span<const Sale> sales, auto& context) {
    std::vector<Sale> sorted(sales.begin(), sales.end());
    std::ranges::sort(sorted, {}, [](const Sale& sale) { return std::pair(sale.time, sale.auction); });
    for (const Sale& sale : sorted) context.emit(sale);
  };
  return timed_query(setup, [&](const auto& all) {
    const auto sorted = sales_of(all).key_by(&Sale::seller).window(millrace::tumbling(1s)).template process<Sale>(sort);
    return sorted.key_by(&Sale::seller).count_window(kLastSales, 1).aggregate(MeanPrice<&Sale::seller>());
  });
}

Totals q6_loop(const Setup& setup) {
  struct LastPrices {
    std::array<u64, kLastSales> ring;
    u64 count, total;
  };
  absl::flat_hash_map<u64, LastPrices> sellers;
  Output output;
  for_each_sale(setup, [&](const Sale& sale) {
    auto& [ring, count, total] = sellers[sale.seller];
    total += sale.price - std::exchange(ring[count++ % kLastSales], sale.price);
    output(Prices{sale.seller, std::min(count, kLastSales), total}.mean());
  });
  return output;
}

// Query 8 lists the auctions that were opened in the same 10 s in which their sellers joined.

constexpr auto kNewSeller = [](const Person& p, const Auction& a) { return std::tuple(p.id, p.name, a.reserve); };

Totals q8_job(const Setup& setup) {
  return timed_query(setup, [](const auto& all) {
    const auto auctions = only<Auction>(all).key_by(&Auction::seller);
    return only<Person>(all).key_by(&Person::id).join(auctions).window(millrace::tumbling(10s)).apply(kNewSeller);
  });
}

Totals q8_loop(const Setup& setup) {
  absl::flat_hash_map<u64, Person> joined;
  Output output;
  const auto add = [&](Event event) {
    keep(event);
    if (auto* person = std::get_if<Person>(&event)) {
      Person& newcomer = joined[person->id];
      newcomer = std::move(*person);
    } else if (const Auction* auction = std::get_if<Auction>(&event)) {
      if (const auto seller = joined.find(auction->seller); seller != joined.end())
        output(kNewSeller(seller->second, *auction));
    }
  };
  in_windows(events(setup), 10'000 * kEventsPerMs, add, [&] { joined.clear(); });
  return output;
}

const Pair kJoinQueries[] = {
    {"nexmark_q3", q3_job, q3_loop},
    {"nexmark_q4", q4_job, q4_loop},
    {"nexmark_q6", q6_job, q6_loop},
    {"nexmark_q8", q8_job, q8_loop},
};

}  // namespace
}  // namespace bench::nexmark
