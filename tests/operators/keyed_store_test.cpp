// The structures under all keyed state, on seeded random changes, against the standard containers.

#include <millrace/operators/state/key_scan.hpp>
#include <millrace/operators/state/keyed_store.hpp>
#include <millrace/operators/state/map_entries.hpp>

#include "support/support.hpp"

#include <map>
#include <random>

namespace millrace::test {
namespace {

using detail::HashIndex;
using detail::KeyHash;
using detail::KeyId;

/// The ids that the index has for a hash.
std::set<KeyId> ids_of(const HashIndex& index, KeyHash hash) {
  std::set<KeyId> found;
  index.view().find(hash, [&found](KeyId id) {
    EXPECT_TRUE(found.insert(id).second) << "id " << id << " is there twice";
    return false;
  });
  return found;
}

class HashIndexModel {
 public:
  void insert(KeyHash hash) {
    index_.insert(hash, ++last_id_);
    by_hash_[hash].insert(last_id_);
    entries_.push_back({hash, last_id_});
  }

  void erase_one(std::mt19937& random) {
    std::swap(entries_[random() % entries_.size()], entries_.back());
    const auto [hash, id] = entries_.back();
    entries_.pop_back();
    index_.erase(hash, id);
    by_hash_[hash].erase(id);
  }

  void expect_agreement() const {
    for (const auto& [hash, ids] : by_hash_) {
      ASSERT_EQ(ids_of(index_, hash), ids) << "hash " << hash;
    }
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
  std::map<KeyHash, std::set<KeyId>> by_hash_;
  std::vector<HashIndex::Slot> entries_;
  KeyId last_id_ = 0;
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

TEST(KeyedStoreTest, AgreesWithAMapAndNeverMovesAnEntry) {
  using Store = detail::KeyedStore<std::string, std::shared_ptr<int>>;
  auto value = std::make_shared<int>();
  std::mt19937 random(2);
  {
    Store store;
    std::map<std::string, const Store::Entry*> model;
    for (int step = 0; step < 150'000; ++step) {
      const std::string key = std::to_string(random() % 150'000);
      const KeyId found = store.find(detail::hash_key(key), key);
      ASSERT_EQ(found == detail::kNoKey ? nullptr : &store.read(found), model.contains(key) ? model.at(key) : nullptr)
          << key;
      if (found == detail::kNoKey) {
        model[key] = store.insert(detail::hash_key(key), key, [&value] { return value; }).entry;
        continue;
      }
      const bool is_unused = random() % 2 == 0;
      store.release(found);
      store.release(found);
      store.erase_unused([is_unused](Store::Ref /*entry*/) { return is_unused; });
      if (is_unused) model.erase(key);
    }
    std::map<std::string, const Store::Entry*> visited;
    store.for_each([&visited](Store::Ref entry) { visited[entry->key] = entry.entry; });
    EXPECT_TRUE(visited == model);
    EXPECT_EQ(store.size(), model.size());
    EXPECT_EQ(value.use_count(), 1 + std::ssize(model));
  }
  EXPECT_EQ(value.use_count(), 1);
}

/// Mostly inserts, in rising or in random order. That takes the entries from a vector to a tree, and back.
TEST(MapEntriesTest, AgreeWithAMap) {
  for (unsigned seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const unsigned keys = 4U << seed;
    MapEntries<unsigned, unsigned> entries;
    std::map<unsigned, unsigned> model;
    const auto key_at = [](auto found, const auto& in) { return found == in.end() ? -1L : long{found->first}; };
    for (unsigned step = 0; step < 3000; ++step) {
      const auto key = static_cast<unsigned>(seed % 2 == 0 && step < 500 ? step % keys : random() % keys);
      ASSERT_EQ(key_at(entries.find(key), entries), key_at(model.find(key), model));
      ASSERT_EQ(key_at(entries.lower_bound(key), entries), key_at(model.lower_bound(key), model));
      ASSERT_EQ(key_at(entries.upper_bound(key), entries), key_at(model.upper_bound(key), model));
      if (random() % 3 == 0) {
        entries.list.erase(key);
        model.erase(key);
      } else if (model.emplace(key, step).second) {
        entries.list.insert({key, step});
      }
    }
    using Pairs = std::vector<std::pair<unsigned, unsigned>>;
    const MapEntries<unsigned, unsigned> copy = entries;
    EXPECT_EQ(entries.size(), model.size());
    EXPECT_EQ(Pairs(copy.begin(), copy.end()), Pairs(model.begin(), model.end()));
    EXPECT_EQ(Pairs(entries.rbegin(), entries.rend()), Pairs(model.rbegin(), model.rend()));
  }
}

TEST(MapEntriesTest, TakeKeysThatCannotBeAssignedToAndLetAValueGoAtOnce) {
  using Key = std::tuple<const int>;
  const auto value = std::make_shared<int>();
  MapEntries<Key, std::shared_ptr<int>> entries;
  for (const int number : {5, 1, 4, 2, 3, 0}) entries.list.insert({Key(number), value});
  for (const int number : {0, 3}) entries.list.erase(Key(number));
  std::vector<int> left;
  for (const auto& [key, ignored] : entries) left.push_back(std::get<0>(key));
  EXPECT_THAT(left, ElementsAre(1, 2, 4, 5));
  EXPECT_EQ(value.use_count(), 5);
}

TEST(KeyScanTest, SavesEachEntryOnceAsItWasAtTheStart) {
  for (const KeyId highest : {0U, 1U, 63U, 64U, 65U, 1500U}) {
    SCOPED_TRACE(highest);
    std::mt19937 random(highest);
    std::map<KeyId, int> versions;
    std::vector<KeyId> vacant;
    const auto add = [&](KeyId id) { versions[id] = 0; };
    for (KeyId id = 1; id <= highest; ++id) {
      if (random() % 5 > 0) {
        add(id);
      } else {
        vacant.push_back(id);
      }
    }
    const std::multimap<KeyId, int> expected(versions.begin(), versions.end());

    std::multimap<KeyId, int> saved;
    detail::KeyScan scan;
    scan.begin(highest, vacant, [&](std::span<const KeyId> ids) {
      for (const KeyId id : ids) saved.emplace(id, versions.at(id));
      if (ids.size() > 2) std::this_thread::sleep_for(5ms);  // Ends the slice.
    });
    // Entries that come later are not saved, whether they take a vacant place or a new one.
    vacant.push_back(highest + 1);
    vacant.push_back(highest + 200);
    std::ranges::for_each(vacant, add);
    while (scan.active()) {
      for (int change = 0; change < 50; ++change) {
        const KeyId id = std::next(versions.begin(), static_cast<int>(random() % versions.size()))->first;
        scan.save_early(std::array{id, detail::kNoKey, id});
        ++versions[id];
      }
      scan.advance();
    }
    EXPECT_EQ(saved, expected);
  }
}

}  // namespace
}  // namespace millrace::test
