#pragma once

#include <millrace/api/web/options.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

namespace millrace::detail {

struct Reply {
  unsigned status = 200;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::string body{};
};

/// Answers GET and HEAD on a thread of its own. It limits each request's size and time, and the open connections.
class HttpServer {
 public:
  /// Both are called on the server's thread.
  struct Handlers {
    std::function<Reply(std::string_view path)> answer;
    std::function<void()> each_second;
  };

  /// Throws Error if it cannot listen there.
  HttpServer(const WebOptions& options, Handlers handlers);
  ~HttpServer();

  int port() const;
  std::string url() const;

 private:
  struct Connection;
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace millrace::detail
