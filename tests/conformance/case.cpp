#include "case.hpp"

#include <simdjson.h>

namespace conformance {

Case load_case(const std::filesystem::path& path) {
  simdjson::dom::parser parser;
  const simdjson::dom::object root = parser.load(path.string());
  const auto text = [](simdjson::dom::element value) {
    return value.is_string() ? std::string(std::string_view(value)) : simdjson::minify(value);
  };
  const auto lines = [&](const char* name) {
    Lines result;
    if (root[name].error() == simdjson::NO_SUCH_FIELD) return result;
    for (const simdjson::dom::element line : simdjson::dom::array(root[name])) result.push_back(text(line));
    return result;
  };
  std::map<std::string, std::string> parameters;
  for (const auto [name, value] : simdjson::dom::object(root["params"])) parameters.emplace(name, text(value));
  return {text(root["job"]),
          parameters,
          static_cast<bool>(root["event_time"]),
          text(root["compare"]["serial"]),
          text(root["compare"]["parallel"]),
          lines("input"),
          lines("input2"),
          lines("output"),
          lines("output2")};
}

}  // namespace conformance
