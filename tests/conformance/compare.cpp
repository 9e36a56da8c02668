#include "case.hpp"

#include <algorithm>
#include <stdexcept>

namespace conformance {
namespace {

bool is_watermark(const std::string& line) { return line.starts_with("#watermark "); }
std::string key_of(const std::string& line) { return line.substr(0, line.find(' ')); }

Lines by_key_between_watermarks(Lines lines) {
  for (auto begin = lines.begin(); begin != lines.end();) {
    const auto end = std::find_if(begin, lines.end(), is_watermark);
    std::ranges::stable_sort(begin, end, {}, key_of);
    begin = end == lines.end() ? end : end + 1;
  }
  return lines;
}

Lines last_per_key(const Lines& records) {
  std::map<std::string, Lines> groups;
  for (const std::string& line : records) groups[key_of(line)].push_back(line);
  Lines summary;
  for (const auto& [key, group] : groups)
    summary.push_back(std::to_string(group.size()) + " lines, last " + group.back());
  return summary;
}

}  // namespace

Lines normal_form(const std::string& mode, const Lines& lines) {
  if (mode == "per_watermark") return by_key_between_watermarks(lines);
  Lines records = lines;
  std::erase_if(records, is_watermark);
  if (mode == "exact") return records;
  if (mode == "per_key") return by_key_between_watermarks(records);
  if (mode == "last_per_key") return last_per_key(records);
  if (mode != "any_order") throw std::runtime_error("unknown comparison mode " + mode);
  std::ranges::sort(records);
  return records;
}

}  // namespace conformance
