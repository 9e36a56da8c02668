#include <millrace/engine/core/configuration.hpp>

namespace millrace {

const std::string* Configuration::find(std::string_view name) const {
  for (const auto& [known, text] : entries_) {
    if (known == name) return &text;
  }
  return nullptr;
}

void Configuration::store(std::string_view name, std::string text) {
  std::erase_if(entries_, [name](const auto& entry) { return entry.first == name; });
  entries_.emplace_back(name, std::move(text));
}

}  // namespace millrace
