#pragma once

// What a key is, and which subtask owns it. The hash is the same in every process and every release.

#include <millrace/engine/base/compact_string.hpp>
#include <millrace/engine/base/record.hpp>

#include <cstdint>

namespace millrace::detail {

/// The top bits choose a key group, and the bottom bits a slot in its owner's state.
using KeyHash = std::uint32_t;

inline constexpr int kKeyGroupBits = 10;
inline constexpr int kKeyGroups = 1 << kKeyGroupBits;

/// Each subtask owns one range of key groups.
constexpr std::uint32_t owner_of(KeyHash hash, std::uint32_t subtasks) {
  return ((hash >> (32 - kKeyGroupBits)) * subtasks) >> kKeyGroupBits;
}

/// Where that range starts. It ends where the next subtask's does.
constexpr std::uint32_t first_group_of(std::uint32_t subtask, std::uint32_t subtasks) {
  return (subtask * kKeyGroups + subtasks - 1) / subtasks;
}

template <class K>
concept HasStableHash = std::equality_comparable<K> && requires(const K& key) {
  { stable_hash(key) } -> std::convertible_to<std::uint64_t>;
};

template <class K>
constexpr bool is_key() {
  if constexpr (HasStableHash<K> || std::integral<K> || std::is_enum_v<K> || Text<K>) {
    return true;
  } else if constexpr (TimePoint<K> || TimeSpan<K>) {
    return std::integral<typename K::rep>;
  } else if constexpr (Optional<K> || Container<K>) {
    return is_key<std::remove_cv_t<typename K::value_type>>() && !requires { typename K::hasher; };
  } else if constexpr (HasFields<K>) {
    bool all = true;
    for_each_field<K>([&](auto index) { all = all && is_key<FieldType<K, index>>(); });
    return all;
  } else {
    return false;
  }
}

std::uint64_t hash_bytes(std::string_view bytes) noexcept;

constexpr std::uint64_t scramble(std::uint64_t bits) {
  const __uint128_t product = static_cast<__uint128_t>(bits ^ 0x2D358DCCAA6C78A5) * 0x9E3779B97F4A7C15;
  return (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64)) * 0xBF58476D1CE4E5B9;
}

constexpr std::uint64_t hash_short_text(ShortText sized) {
  const __uint128_t product =
      static_cast<__uint128_t>(sized.low ^ 0x2D358DCCAA6C78A5) * (sized.high ^ 0x8BB84B93962EACC9);
  return (static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64)) * 0xBF58476D1CE4E5B9;
}

template <Text K>
[[gnu::always_inline]] inline std::uint64_t hash_text(const K& key) {
  if constexpr (std::same_as<K, CompactString>) {
    return key.is_short() ? hash_short_text(key.short_text()) : hash_bytes(key);
  } else {
    const std::conditional_t<std::derived_from<K, std::string>, const std::string&, std::string_view> text = key;
    return text.size() <= kShortChars ? hash_short_text(ShortText::of(text).sized(text.size())) : hash_bytes(text);
  }
}

/// Equal for a view and the value that owns it, and for integers of any width.
template <class K>
std::uint64_t wide_hash(const K& key) {
  if constexpr (HasStableHash<K>) {
    return scramble(stable_hash(key));
  } else if constexpr (std::integral<K> || std::is_enum_v<K>) {
    return scramble(static_cast<std::uint64_t>(key));
  } else if constexpr (Text<K>) {
    return hash_text(key);
  } else if constexpr (TimePoint<K>) {
    return wide_hash(key.time_since_epoch());
  } else if constexpr (TimeSpan<K>) {
    return wide_hash(key.count());
  } else if constexpr (Optional<K>) {
    return key ? wide_hash(*key) : 0;
  } else {
    std::uint64_t hash = 0;
    if constexpr (Container<K>) {
      for (const auto& part : key) hash = scramble(hash) + wide_hash(part);
    } else {
      for_each_field<K>([&](auto index) { hash = scramble(hash) + wide_hash(read_field<index>(key)); });
    }
    return hash;
  }
}

template <class K>
KeyHash hash_key(const K& key) {
  return static_cast<KeyHash>(wide_hash(key) >> 32);
}

/// Compares a stored key with one that may still be a view. A struct needs no operator==.
template <class Stored, class Probe>
inline bool keys_equal(const Stored& stored, const Probe& probe) {
  if constexpr (HasStableHash<Stored>) {
    return stored == probe;
  } else if constexpr (std::same_as<Stored, std::string> && std::same_as<Probe, std::string>) {
    return same_text(stored, probe);
  } else if constexpr (Optional<Stored>) {
    return stored && probe ? keys_equal(*stored, *probe) : !stored && !probe;
  } else if constexpr (Container<Stored>) {
    return std::equal(stored.begin(), stored.end(), probe.begin(), probe.end(),
                      [](const auto& left, const auto& right) { return keys_equal(left, right); });
  } else if constexpr (HasFields<Stored>) {
    bool equal = true;
    for_each_field<Stored>(
        [&](auto index) { equal = equal && keys_equal(read_field<index>(stored), read_field<index>(probe)); });
    return equal;
  } else {
    return stored == probe;
  }
}

}  // namespace millrace::detail
