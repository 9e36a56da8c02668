#include <millrace/api/environment.hpp>
#include <millrace/api/web/dashboard.hpp>
#include <millrace/engine/io/fork.hpp>

namespace millrace {

// Apart from the rest of Environment, so that a program which serves no page links no server.
int Environment::serve_web(const WebOptions& options) {
  if (rank() > 0) return 0;
  settings_.monitor = nullptr;
  const auto dashboard = detail::owned_by_this_process(std::make_unique<detail::Dashboard>(options));
  settings_.monitor = dashboard;
  Logger(settings_.log_level).info("the job's page is at {}", dashboard->server().url());
  return dashboard->server().port();
}

}  // namespace millrace
