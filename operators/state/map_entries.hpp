#pragma once

#include <millrace/operators/state/sorted_list.hpp>

#include <map>
#include <stdexcept>

namespace millrace {

/// One key's MapState: pairs of a key and a value, in the order of their keys. It is read like a const std::map.
template <class K, class V>
class MapEntries {
  using List = detail::SortedList<std::pair<K, V>, &std::pair<K, V>::first>;

 public:
  // NOLINTBEGIN(readability-identifier-naming): as in the standard containers
  using value_type = std::pair<K, V>;
  using const_iterator = List::Iterator;
  // NOLINTEND(readability-identifier-naming)

  MapEntries() = default;
  MapEntries(MapEntries&&) noexcept = default;
  MapEntries(const MapEntries& other) {
    for (const value_type& entry : other) list.insert(value_type(entry));
  }
  MapEntries& operator=(MapEntries other) noexcept {
    list = std::move(other.list);
    return *this;
  }

  operator std::map<K, V>() const { return {begin(), end()}; }  // NOLINT(google-explicit-constructor)

  bool operator==(const MapEntries& other) const { return std::ranges::equal(*this, other); }

  bool empty() const { return list.empty(); }
  std::size_t size() const { return list.size(); }
  const_iterator begin() const { return list.begin(); }
  const_iterator end() const { return list.end(); }
  const_iterator cbegin() const { return begin(); }
  const_iterator cend() const { return end(); }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }

  bool contains(const K& key) const { return list.find(key) != nullptr; }
  std::size_t count(const K& key) const { return contains(key) ? 1 : 0; }
  const_iterator find(const K& key) const { return contains(key) ? lower_bound(key) : end(); }
  const_iterator lower_bound(const K& key) const { return list.lower_bound(key); }
  const_iterator upper_bound(const K& key) const { return contains(key) ? ++lower_bound(key) : lower_bound(key); }
  auto equal_range(const K& key) const { return std::pair(lower_bound(key), upper_bound(key)); }
  const V& at(const K& key) const {
    if (!contains(key)) throw std::out_of_range("the map state has no such key");
    return find(key)->second;
  }

  friend std::size_t owned_bytes(const MapEntries& entries) { return detail::heap_bytes(entries.list); }

  /// For Millrace's own headers.
  List list;
};

/// It is saved as a std::map.
template <class K, class V>
struct detail::Coding<MapEntries<K, V>, detail::Form::opaque> {
  static Schema schema(Enclosing& enclosing) { return Coding<std::map<K, V>>::schema(enclosing); }
  static void encode(Encoder& out, const MapEntries<K, V>& entries) { detail::encode(out, entries.list); }
  static MapEntries<K, V> decode(Decoder& in) {
    MapEntries<K, V> entries;
    entries.list = detail::decode<decltype(entries.list)>(in);
    return entries;
  }
};

}  // namespace millrace
