#pragma once

#include <millrace/api/arguments.hpp>
#include <millrace/api/environment.hpp>

#include <memory>
#include <optional>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace millrace::detail {

/// Ends millrace::run after its help or a usage error has been printed. Not a std::exception, so it passes users'
/// handlers.
struct EarlyExit {
  int code;
};

/// The program's arguments together with the flags that every millrace::run program has.
class CommandLine final : public Arguments {
 public:
  CommandLine(int argc, const char* const* argv, Environment& environment);
  ~CommandLine();

  Arguments& describe(std::string text) override;
  Arguments& flag(std::string name, bool& value, std::string help) override;
  void parse() override;

  /// Applies the flags again just before a job starts, so that they win over what the program has set.
  void apply();

  bool wants_drain() const { return drain_; }
  bool wants_summary() const { return summary_; }
  std::optional<PlanFormat> plan_wanted() const;
  std::optional<WebOptions> web() const;

 private:
  void declare(Declaration declaration) override;
  void note_declaration();
  void add_inspection_flags();
  void add_checkpoint_flags();

  /// Adds a flag whose value is remembered, so that apply() can call `change(environment, value)` each time.
  template <class Value, class Change>
  CLI::Option* add_setting(const char* group, const char* name, const char* type, const char* help,
                           const Change& change);

  int argc_;
  const char* const* argv_;
  Environment& environment_;
  std::unique_ptr<CLI::App> app_;
  bool declared_ = false;
  bool parsed_ = false;
  std::vector<std::function<void(Environment&)>> changes_;
  bool drain_ = false;
  bool summary_ = false;
  std::string explain_;
  std::string web_;
  std::vector<std::string> web_hosts_;
};

}  // namespace millrace::detail
