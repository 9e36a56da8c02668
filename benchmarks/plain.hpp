#pragma once

// The rolling workloads in plain C++, as a producer of records and a keyed state. The loop and the flow graph share
// them.

#include "workloads.hpp"

#include <absl/container/flat_hash_map.h>
#include <simdjson.h>

namespace bench {

template <u64 kKeys>
struct PlainReduce {
  using Record = Reading;

  template <class Emit>
  void produce(const Setup& setup, u64 index, Emit emit) {
    emit(reading(index, kKeys, setup.seed));
  }

  static u64 key(const Reading& record) { return record.id; }

  u64 update(Reading&& record) {
    auto [slot, fresh] = state.try_emplace(record.id, record);
    if (!fresh) slot->second = combine(slot->second, record);
    return slot->second.vc;
  }

  absl::flat_hash_map<u64, Reading> state;
};

struct PlainWordCount {
  using Record = std::string;

  template <class Emit>
  void produce(const Setup& setup, u64 index, Emit emit) {
    const std::string line = setup.lines[index % setup.lines.size()];
    for_each_word(line, [&](std::string_view word) { emit(std::string(word)); });
  }

  static std::string_view key(const std::string& word) { return word; }
  u64 update(std::string&& word) { return ++state[std::move(word)]; }

  absl::flat_hash_map<std::string, u64> state;
};

/// Reads "YYYY-MM-DD hh:mm:ss" as UTC.
inline std::chrono::sys_seconds plain_time(std::string_view text) {
  if (text.size() != 19) throw std::runtime_error("bad time: " + std::string(text));
  const auto pair = [text](std::size_t at) { return (text[at] - '0') * 10 + (text[at + 1] - '0'); };
  const std::chrono::sys_days day = std::chrono::year(pair(0) * 100 + pair(2)) / pair(5) / pair(8);
  return day + std::chrono::seconds(pair(11) * 3'600 + pair(14) * 60 + pair(17));
}

inline UserLog plain_log(simdjson::ondemand::document document) {
  simdjson::ondemand::object fields = document.get_object();
  return {std::string(std::string_view(fields["name"])), std::string(std::string_view(fields["url"])),
          plain_time(fields["time"])};
}

struct PlainJsonMaxBy {
  using Record = UserLog;

  template <class Emit>
  void produce(const Setup& setup, u64 index, Emit emit) {
    const std::string& stored = setup.lines[index % setup.lines.size()];
    std::string line;
    line.reserve(stored.size() + simdjson::SIMDJSON_PADDING);
    line = stored;
    emit(plain_log(parser.iterate(line.data(), line.size(), line.capacity())));
  }

  static const std::string& key(const UserLog& log) { return log.name; }

  u64 update(UserLog&& log) {
    auto [slot, fresh] = state.try_emplace(log.name);
    if (fresh || log.time > slot->second.time) slot->second = std::move(log);
    return slot->second.name.size();
  }

  simdjson::ondemand::parser parser;
  absl::flat_hash_map<std::string, UserLog> state;
};

}  // namespace bench
