#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace conformance {

using Lines = std::vector<std::string>;

/// One recorded case. README.md gives the format.
struct Case {
  std::string job;
  std::map<std::string, std::string> parameters;
  bool event_time = false;
  std::string serial_mode;
  std::string parallel_mode;
  Lines input;
  Lines input2;
  Lines output;
  Lines output2;
};

Case load_case(const std::filesystem::path& path);

/// Two outputs match under a comparison mode when their normal forms are equal.
Lines normal_form(const std::string& mode, const Lines& lines);

}  // namespace conformance
