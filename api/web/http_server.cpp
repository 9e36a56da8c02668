#include <millrace/api/web/http_server.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/text.hpp>
#include <millrace/engine/io/fork.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <algorithm>
#include <list>
#include <thread>
#include <tuple>

namespace millrace::detail {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr std::uint32_t kMostHeaderBytes = 16 << 10;
constexpr std::size_t kMostConnections = 64;
constexpr int kSecondsForEach = 5;

/// A hostile site can point a name of its own at this machine, and so have a browser read the page. It cannot do that
/// with an address.
bool is_allowed_host(std::string_view host, const std::vector<std::string>& names) {
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  error_code not_an_address;
  asio::ip::make_address(host, not_an_address);
  const auto matches = [host](std::string_view name) { return boost::beast::iequals(host, name); };
  return !not_an_address || matches("localhost") || std::ranges::any_of(names, matches);
}

tcp::endpoint endpoint_of(const WebOptions& options) {
  error_code error;
  const asio::ip::address address = asio::ip::make_address(options.address, error);
  if (error)
    throw Error("the web page's address {} is not an IP address, such as 127.0.0.1 or 0.0.0.0.",
                excerpt(options.address));
  if (!std::in_range<std::uint16_t>(options.port))
    throw Error("port {} is out of range. Choose one from 0 to 65535.", options.port);
  return {address, static_cast<std::uint16_t>(options.port)};
}

}  // namespace

/// One request and its response.
struct HttpServer::Connection : std::enable_shared_from_this<Connection> {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)) {
    parser.header_limit(kMostHeaderBytes);
    parser.body_limit(0);
  }

  void close() {
    error_code ignored;
    std::ignore = socket.close(ignored);
  }

  /// Reads until the client closes. Closing with its bytes unread would reset the connection, and lose the response.
  void await_close() {
    buffer.clear();
    socket.async_read_some(buffer.prepare(kMostHeaderBytes),
                           [this, self = shared_from_this()](const error_code& error, std::size_t /*bytes*/) {
                             if (!error) await_close();
                           });
  }

  void respond(Reply reply) {
    response.result(reply.status);
    response.keep_alive(false);
    response.set(http::field::content_type, reply.content_type);
    response.set(http::field::cache_control, "no-store");
    response.set(http::field::allow, "GET, HEAD");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'");
    response.content_length(reply.body.size());
    if (parser.get().method() != http::verb::head) response.body() = std::move(reply.body);
    http::async_write(socket, response,
                      [this, self = shared_from_this()](const error_code& /*error*/, std::size_t /*bytes*/) {
                        error_code ignored;
                        std::ignore = socket.shutdown(tcp::socket::shutdown_send, ignored);
                        await_close();
                      });
  }

  tcp::socket socket;
  boost::beast::flat_buffer buffer;
  http::request_parser<http::empty_body> parser;
  http::response<http::string_body> response;
  int seconds = 0;
};

class HttpServer::Listener {
 public:
  Listener(const WebOptions& options, Handlers handlers)
      : hosts_(options.hosts), handlers_(std::move(handlers)), acceptor_(events_, endpoint_of(options)) {
    accept();
    await_second();
    thread_ = std::jthread([this] { events_.run(); });
  }

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { events_.stop(); }

  const tcp::endpoint& endpoint() const { return endpoint_; }

 private:
  void accept() {
    is_accepting_ = true;
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      is_accepting_ = false;
      if (error) return;  // Such as too many open files. It is tried again in a second.
      read_request(std::make_shared<Connection>(std::move(socket)));
      accept();
    });
  }

  /// The oldest connection makes room, so that clients which say nothing cannot keep others out.
  void read_request(const std::shared_ptr<Connection>& connection) {
    connections_.remove_if([](const std::weak_ptr<Connection>& each) { return each.expired(); });
    if (connections_.size() == kMostConnections) {
      connections_.front().lock()->close();
      connections_.pop_front();
    }
    connections_.push_back(connection);
    http::async_read(connection->socket, connection->buffer, connection->parser,
                     [this, connection](const error_code& error, std::size_t /*bytes*/) {
                       connection->respond(error ? refusal(error) : answer(connection->parser.get()));
                     });
  }

  static Reply refusal(const error_code& error) {
    if (error == http::error::header_limit) return {.status = 431, .body = "The request's header is too large.\n"};
    if (error == http::error::body_limit || error == http::error::unexpected_body)
      return {.status = 413, .body = "This server takes no request body.\n"};
    return {.status = 400, .body = "That is not an HTTP request.\n"};
  }

  Reply answer(const http::request<http::empty_body>& request) const try {
    if (!is_allowed_host(request[http::field::host], hosts_))
      return {.status = 403, .body = "Use an IP address or localhost, or allow that name with --web-host.\n"};
    if (request.method() != http::verb::get && request.method() != http::verb::head)
      return {.status = 405, .body = "This server is read-only.\n"};
    const std::string_view target = request.target();
    return handlers_.answer(target.substr(0, target.find('?')));
  } catch (const std::exception& error) {
    return {.status = 500, .body = error.what()};
  }

  void await_second() {
    clock_.expires_after(std::chrono::seconds(1));
    clock_.async_wait([this](const error_code& /*error*/) {
      for (const std::weak_ptr<Connection>& each : connections_) {
        if (const auto connection = each.lock(); connection && ++connection->seconds > kSecondsForEach)
          connection->close();
      }
      if (!is_accepting_) accept();
      handlers_.each_second();
      await_second();
    });
  }

  std::vector<std::string> hosts_;
  Handlers handlers_;
  asio::io_context events_;
  tcp::acceptor acceptor_;
  CloseOnFork fork_guard_{acceptor_.native_handle()};
  tcp::endpoint endpoint_ = acceptor_.local_endpoint();
  asio::steady_timer clock_{events_};
  std::list<std::weak_ptr<Connection>> connections_;  // Oldest first.
  bool is_accepting_ = false;
  std::jthread thread_;
};

HttpServer::HttpServer(const WebOptions& options, Handlers handlers) try
    : listener_(std::make_unique<Listener>(options, std::move(handlers))) {
} catch (const boost::system::system_error& error) {
  throw Error("cannot serve the web page at {} port {}: {}. Choose another.", options.address, options.port,
              error.code().message());
}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->endpoint().port(); }

std::string HttpServer::url() const {
  const asio::ip::address address = listener_->endpoint().address();
  const std::string host = address.is_unspecified() ? "localhost" : address.to_string();
  return host.contains(':') ? fmt::format("http://[{}]:{}/", host, port()) : fmt::format("http://{}:{}/", host, port());
}

}  // namespace millrace::detail
