// The structures under all keyed state, on seeded random changes, against the standard containers.

#include <millrace/operators/state/key_scan.hpp>
#include <millrace/operators/state/keyed_table.hpp>

#include "support/support.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

using detail::HashIndex;
using detail::KeyHash;
using Position = HashIndex::Position;

/// The positions that the index has for a hash.
std::set<Position> positions_of(const HashIndex& index, KeyHash hash) {
  std::set<Position> found;
  index.view().find(hash, [&found](Position position) -> void* {
    EXPECT_TRUE(found.insert(position).second) << "position " << position << " is there twice";
    return nullptr;
  });
  return found;
}

class HashIndexModel {
 public:
  void insert(KeyHash hash) {
    index_.insert(hash, ++last_position_);
    by_hash_[hash].insert(last_position_);
    entries_.push_back({hash, last_position_});
  }

  void erase_one(std::mt19937& random) {
    std::swap(entries_[random() % entries_.size()], entries_.back());
    const auto [hash, position] = entries_.back();
    entries_.pop_back();
    index_.erase(hash, position);
    by_hash_[hash].erase(position);
  }

  void expect_agreement() const {
    for (const auto& [hash, positions] : by_hash_) ASSERT_EQ(positions_of(index_, hash), positions) << "hash " << hash;
  }

  /// Mostly inserts, so that erasures meet the index at every stage of its growth.
  void change(int steps, std::mt19937& random, const std::function<KeyHash()>& next_hash) {
    for (int step = 0; step < steps; ++step) {
      if (entries_.empty() || random() % 3 > 0) {
        insert(next_hash());
      } else {
        erase_one(random);
      }
    }
  }

 private:
  HashIndex index_;
  std::map<KeyHash, std::set<Position>> by_hash_;
  std::vector<HashIndex::Slot> entries_;
  Position last_position_ = 0;
};

TEST(HashIndexTest, FindsWhatItHoldsAsItGrows) {
  std::mt19937 random(1);
  HashIndexModel model;
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    model.change(50 << round, random, [&random] { return static_cast<KeyHash>(random()); });
    model.expect_agreement();
  }
}

TEST(HashIndexTest, FindsHashesThatCollideWhereItWrapsRoundAndWhereItIsBeingCopied) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    std::mt19937 random(seed);
    // The index is copied 256 slots at a time.
    const auto near_a_boundary = [&random] { return static_cast<KeyHash>(random() % 9 * 256 + random() % 6 - 5); };
    HashIndexModel model;
    for (int round = 0; round < 150 && !HasFailure(); ++round) {
      model.change(6, random, near_a_boundary);
      model.expect_agreement();
    }
  }
}

TEST(KeyedTableTest, AgreesWithAMapAndNeverMovesAnEntry) {
  using Table = detail::KeyedTable<std::string, std::shared_ptr<int>>;
  auto value = std::make_shared<int>();
  std::mt19937 random(2);
  {
    Table table;
    std::map<std::string, const Table::Entry*> model;
    for (int step = 0; step < 150'000; ++step) {
      const std::string key = std::to_string(random() % 150'000);
      Table::Entry* const found = table.find(detail::hash_key(key), key);
      ASSERT_EQ(found, model.contains(key) ? model.at(key) : nullptr) << key;
      if (found == nullptr) {
        model[key] = &table.insert(detail::hash_key(key), key, [&value] { return value; });
      } else if (random() % 2 == 0) {
        table.erase(*found);
        model.erase(key);
      }
    }
    std::map<std::string, const Table::Entry*> visited;
    table.for_each([&visited](const Table::Entry& entry) { visited[entry.key] = &entry; });
    EXPECT_TRUE(visited == model);
    EXPECT_EQ(table.size(), model.size());
    EXPECT_EQ(value.use_count(), 1 + std::ssize(model));
  }
  EXPECT_EQ(value.use_count(), 1);
}

TEST(KeyScanTest, SavesEachEntryOnceAsItWasAtTheStart) {
  for (const Position highest : {0U, 1U, 63U, 64U, 65U, 1500U}) {
    SCOPED_TRACE(highest);
    std::mt19937 random(highest);
    const auto hash_of = [](Position position) { return detail::hash_key(position / 2); };
    HashIndex index;
    std::map<Position, int> versions;
    std::vector<Position> vacant;
    const auto add = [&](Position position) {
      index.insert(hash_of(position), position);
      versions[position] = 0;
    };
    for (Position position = 1; position <= highest; ++position) {
      if (random() % 5 > 0) {
        add(position);
      } else {
        vacant.push_back(position);
      }
    }
    const std::multimap<Position, int> expected(versions.begin(), versions.end());

    std::multimap<Position, int> saved;
    detail::KeyScan scan;
    scan.begin(highest, vacant, [&](std::span<const Position> positions) {
      for (const Position position : positions) saved.emplace(position, versions.at(position));
      if (positions.size() > 2) std::this_thread::sleep_for(5ms);  // Ends the slice.
    });
    // Entries that come later are not saved, whether they take a vacant place or a new one.
    vacant.push_back(highest + 1);
    vacant.push_back(highest + 200);
    std::ranges::for_each(vacant, add);
    while (scan.active()) {
      for (int change = 0; change < 50; ++change) {
        const Position position = std::next(versions.begin(), static_cast<int>(random() % versions.size()))->first;
        scan.save_early(index.view(), std::array{hash_of(position)});
        ++versions[position];
      }
      scan.advance();
    }
    EXPECT_EQ(saved, expected);
  }
}

}  // namespace
}  // namespace millrace::test
