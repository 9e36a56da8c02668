#include <millrace/api/program/command_line.hpp>

#include <CLI/CLI.hpp>

#include <iostream>

namespace millrace::detail {
namespace {

using Texts = std::vector<std::string>;

constexpr int kUsageError = 2;
constexpr const char* kJobFlags = "Job options";
constexpr const char* kInspectionFlags = "Inspection options";
constexpr const char* kCheckpointFlags = "Checkpoint options";

std::optional<Duration> parse_interval(const std::string& text) {
  const std::optional<std::chrono::nanoseconds> interval = parse_duration(text);
  return interval >= Duration(1) ? std::optional(std::chrono::floor<Duration>(*interval)) : std::nullopt;
}

std::optional<WebOptions> parse_endpoint(std::string_view text) {
  WebOptions options;
  if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    if (!text.starts_with("localhost:")) options.address = text.substr(0, colon);
    std::erase_if(options.address, [](char letter) { return letter == '[' || letter == ']'; });
    text.remove_prefix(colon + 1);
  }
  std::uint16_t port = 0;
  if (!parse_setting(text, port)) return std::nullopt;
  options.port = port;
  return options;
}

void set_parameters(Environment& environment, const Texts& parameters) {
  for (const std::string_view parameter : parameters) {
    const std::size_t equals = parameter.find('=');
    environment.parameters().set(parameter.substr(0, equals), parameter.substr(equals + 1));
  }
}

}  // namespace

template <class Value, class Change>
CLI::Option* CommandLine::add_setting(const char* group, const char* name, const char* type, const char* help,
                                      const Change& change) {
  const auto remember = [this, change](const Value& value) {
    changes_.emplace_back([=](Environment& environment) { std::invoke(change, environment, value); });
  };
  return app_->add_option_function<Value>(name, remember, help)->type_name(type)->group(group);
}

CommandLine::CommandLine(int argc, const char* const* argv, Environment& environment)
    : argc_(argc), argv_(argv), environment_(environment), app_(std::make_unique<CLI::App>()) {
  const std::map<std::string, LogLevel> levels{{"debug", LogLevel::debug},
                                               {"info", LogLevel::info},
                                               {"warning", LogLevel::warning},
                                               {"error", LogLevel::error},
                                               {"off", LogLevel::off}};
  const auto has_name = [](const std::string& text) { return text.contains('=') ? "" : "write it as name=value"; };
  const auto set_level = [levels](Environment& environment, const std::string& name) {
    environment.set_log_level(levels.at(name));
  };

  if (argc > 0) app_->name(std::string(argv[0]).substr(std::string_view(argv[0]).rfind('/') + 1));
  add_setting<int>(kJobFlags, "--parallelism", "INT",
                   "Subtasks for each operator, in each process (default: one for each core)",
                   &Environment::set_parallelism);
  add_setting<Texts>(kJobFlags, "-D", "NAME=VALUE", "Set a job parameter", set_parameters)
      ->check(has_name)
      ->allow_extra_args(false);
  add_setting<std::string>(kJobFlags, "--log-level", "TEXT", "What to log to stderr (default: info)", set_level)
      ->check(CLI::IsMember(levels));
  app_->add_flag("--drain", drain_, "Take Ctrl-C as the end of the input, which fires open windows")->group(kJobFlags);
  add_inspection_flags();
  add_checkpoint_flags();
}

void CommandLine::add_inspection_flags() {
  const auto is_endpoint = [](const std::string& text) {
    return parse_endpoint(text) ? "" : "give a port, as in 8081 or 0.0.0.0:8081";
  };
  app_->add_flag("--summary", summary_, "Show each operator's record counts at the end")->group(kInspectionFlags);
  app_->add_flag("--explain{text}", explain_, "Print the plan and run nothing; --explain=dot is for Graphviz")
      ->check(CLI::IsMember({"text", "dot"}).description(""))
      ->group(kInspectionFlags);
  CLI::Option* const web =
      app_->add_option("--web", web_, "Serve a live page and /metrics, on loopback unless an address is given")
          ->type_name("[ADDRESS:]PORT")
          ->check(is_endpoint)
          ->group(kInspectionFlags);
  app_->add_option("--web-host", web_hosts_, "Let clients use this host name for the page")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->needs(web)
      ->group(kInspectionFlags);
}

std::optional<PlanFormat> CommandLine::plan_wanted() const {
  return explain_.empty() ? std::nullopt : std::optional(explain_ == "dot" ? PlanFormat::graphviz : PlanFormat::text);
}

std::optional<WebOptions> CommandLine::web() const {
  std::optional<WebOptions> options = parse_endpoint(web_);
  if (options) options->hosts = web_hosts_;
  return options;
}

void CommandLine::add_checkpoint_flags() {
  const auto is_interval = [](const std::string& text) {
    return parse_interval(text) ? "" : "give 1ms or more, with a unit, as in 100ms, 5s or 1m";
  };
  const auto set_interval = [](Environment& environment, const std::string& text) {
    environment.set_checkpoint_interval(*parse_interval(text));
  };
  const auto discard = [](Environment& environment, const Texts& uids) {
    for (const std::string& uid : uids) environment.discard_state(uid);
  };
  const auto limit_restarts = [](Environment& environment, int limit) {
    Restarts restarts = environment.restarts();
    restarts.limit = limit;
    environment.set_restarts(restarts);
  };
  add_setting<std::string>(kCheckpointFlags, "--checkpoint-dir", "DIR",
                           "Take checkpoints in this folder, and resume from its newest",
                           &Environment::set_checkpoint_dir);
  add_setting<std::string>(kCheckpointFlags, "--checkpoint-interval", "TIME", "Such as 100ms (default: 10s)",
                           set_interval)
      ->check(is_interval);
  add_setting<std::string>(kCheckpointFlags, "--restore-from", "PATH", "Start from a kept checkpoint",
                           &Environment::restore_from);
  add_setting<Texts>(kCheckpointFlags, "--discard-state", "UID", "Start this operator afresh, or let it be removed",
                     discard)
      ->allow_extra_args(false);
  add_setting<int>(kCheckpointFlags, "--restarts", "N", "After a failure, start again up to N times in a row",
                   limit_restarts);
  app_->add_flag_callback(
          "--reset-watermark", [this] { changes_.emplace_back(&Environment::reset_watermark); },
          "Do not restore event time")
      ->group(kCheckpointFlags);
}

CommandLine::~CommandLine() = default;

Arguments& CommandLine::describe(std::string text) {
  app_->description(std::move(text));
  return *this;
}

Arguments& CommandLine::flag(std::string name, bool& value, std::string help) {
  note_declaration();
  app_->add_flag(std::move(name), value, std::move(help));
  return *this;
}

void CommandLine::declare(Declaration declaration) {
  note_declaration();
  const bool positional = !declaration.name.starts_with('-');
  CLI::Option* option = app_->add_option(declaration.name, std::move(declaration.set), std::move(declaration.help));
  option->required(declaration.required)->default_str(declaration.shown_default)->type_name(positional ? "" : "VALUE");
  if (declaration.repeats) option->expected(1, -1)->allow_extra_args(positional);
}

void CommandLine::note_declaration() {
  if (parsed_) throw Error("an argument is declared after parse(). Declare them all first.");
  declared_ = true;
}

void CommandLine::parse() {
  if (std::exchange(parsed_, true)) return;
  try {
    if (argc_ > 0) app_->parse(argc_, argv_);
  } catch (const CLI::ParseError& error) {
    if (environment_.rank() == 0) app_->exit(error, std::cout, std::cerr);
    throw EarlyExit{error.get_exit_code() == 0 ? 0 : kUsageError};  // NOLINT(*-exception-baseclass)
  }
  apply();
}

void CommandLine::apply() {
  if (declared_ && !parsed_) throw Error("the program's arguments were never read. Call parse() after declaring them.");
  parse();
  for (const auto& change : changes_) change(environment_);
}

}  // namespace millrace::detail
