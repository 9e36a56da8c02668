#include <millrace/operators/connectors/socket/socket.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/io/fork.hpp>
#include <millrace/operators/connectors/sleep.hpp>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>

#include <utility>

namespace millrace {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// A client whose calls wait until they are done, or `interrupt` is signalled.
class Connection {
 public:
  explicit Connection(Socket address)
      : address_(std::move(address)), name_(fmt::format("{}:{}", address_.host, address_.port)) {}

  const std::string& name() const { return name_; }

  /// Tries once, unless this is a `retry` already, and then as often as the address allows.
  error_code connect(bool retry, RuntimeContext& context, const std::stop_token& interrupt) {
    context.before_blocking();
    const auto attempt = [&] {
      const error_code error = connect_once(interrupt);
      if (error && !interrupt.stop_requested()) report(error, context);
      return error;
    };
    const auto next_time = [this] { return std::chrono::steady_clock::now() + address_.retry_delay; };
    if (!retries_) retries_ = {address_.retries, next_time(), retry ? asio::error::not_connected : attempt()};
    while (retries_->error && retries_->left > 0 && detail::sleep_until(retries_->due, interrupt)) {
      const error_code error = attempt();
      if (error && interrupt.stop_requested()) break;
      retries_ = {retries_->left - (address_.retries != Socket::kForever ? 1 : 0), next_time(), error};
    }
    const error_code error = retries_->error;
    // After an interruption, such as a checkpoint's, the caller goes on with the same retries.
    if (error && interrupt.stop_requested() && retries_->left > 0) return error;
    retries_.reset();
    trouble_.clear();
    return error;
  }

  [[noreturn]] void throw_cannot_connect(const error_code& error) const {
    throw Error("cannot connect to {}: {}. Check that its server is running, or raise retries.", name_,
                error.message());
  }

  error_code read(std::span<char> buffer, std::size_t& count, RuntimeContext& context) {
    error_code error;
    count = socket_.read_some(asio::buffer(buffer.data(), buffer.size()), error);
    if (error != asio::error::would_block) return error;
    context.before_blocking();
    socket_.async_read_some(asio::buffer(buffer.data(), buffer.size()), [&](error_code outcome, std::size_t size) {
      std::tie(error, count) = std::pair(outcome, size);
    });
    await(context.stop_token(), std::nullopt, Interrupted::stays_open);
    return error;
  }

  error_code write(std::string_view bytes, RuntimeContext& context) {
    error_code error;
    bytes.remove_prefix(asio::write(socket_, asio::buffer(bytes), error));
    if (error != asio::error::would_block) return error;
    context.before_blocking();
    asio::async_write(socket_, asio::buffer(bytes), [&](error_code outcome, std::size_t /*size*/) { error = outcome; });
    await(context.cancel_token());
    return error;
  }

  /// Closing with the server's own words unread would reset the connection, and lose what is still on its way.
  void close_gracefully(RuntimeContext& context) {
    error_code error;
    error = socket_.shutdown(tcp::socket::shutdown_send, error);
    context.before_blocking();
    std::array<char, 4096> ignored{};
    for (const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
         !error && std::chrono::steady_clock::now() < deadline;) {
      socket_.async_read_some(asio::buffer(ignored),
                              [&](error_code outcome, std::size_t /*size*/) { error = outcome; });
      await(context.cancel_token(), std::chrono::seconds(1));
    }
    close();
  }

  void close() {
    fork_guard_ = {};
    error_code ignored;
    ignored = socket_.close(ignored);
  }

 private:
  /// A source's subtasks take turns with one connection, so the last report may have been another's.
  void report(const error_code& error, RuntimeContext& context) {
    std::exchange(trouble_, context.trouble()).clear();
    trouble_.report(fmt::format("cannot connect to {}: {}", name_, error.message()));
  }

  error_code connect_once(const std::stop_token& interrupt) {
    close();
    error_code error;
    const auto endpoints = tcp::resolver(events_).resolve(address_.host, std::to_string(address_.port), error);
    if (error) return error;
    asio::async_connect(socket_, endpoints,
                        [&](error_code outcome, const tcp::endpoint& /*chosen*/) { error = outcome; });
    // To give up on a connection that the server has just accepted would lose whatever it sends first.
    const std::chrono::milliseconds undisturbed = std::min(address_.connect_timeout, std::chrono::milliseconds(500));
    events_.restart();
    events_.run_for(undisturbed);
    if (!events_.stopped()) await(interrupt, address_.connect_timeout - undisturbed);
    if (error || !socket_.is_open())
      return error && error != asio::error::operation_aborted ? error : asio::error::timed_out;
    fork_guard_ = detail::CloseOnFork(socket_.native_handle());
    socket_.set_option(tcp::no_delay(true));
    socket_.set_option(asio::socket_base::keep_alive(true));
    socket_.non_blocking(true);
    return error;
  }

  enum class Interrupted : std::uint8_t { closes, stays_open };

  /// Runs the operation that was started. Only closing the socket is sure to end one that has several steps.
  void await(const std::stop_token& interrupt, std::optional<std::chrono::milliseconds> limit = std::nullopt,
             Interrupted interrupted = Interrupted::closes) {
    const auto end_early = [this, interrupted] {
      if (interrupted == Interrupted::closes) return close();
      error_code ignored;
      ignored = socket_.cancel(ignored);
    };
    events_.restart();
    {
      const std::stop_callback on_interrupt(interrupt, [&] { asio::post(events_, end_early); });
      if (limit) {
        events_.run_for(*limit);
      } else {
        events_.run();
      }
    }
    if (events_.stopped()) return;
    close();
    events_.run();
  }

  struct Retries {
    int left;
    std::chrono::steady_clock::time_point due;
    error_code error;
  };

  Socket address_;
  std::string name_;
  std::optional<Retries> retries_;
  TroubleReporter trouble_;
  asio::io_context events_;
  tcp::socket socket_{events_};
  detail::CloseOnFork fork_guard_;
};

class SocketInput final : public ByteInput {
 public:
  explicit SocketInput(const Socket& address) : connection_(address) {}

  void prepare() override { begun_ = false; }
  bool endless() const override { return true; }
  bool is_interruptible() const override { return true; }

  std::optional<std::string> next_part(RuntimeContext& context) override {
    connection_.close();
    const bool retry = begun_;
    // The server may be holding records for it, so an input with no connection must not pass for an idle one.
    if (retry) context.trouble().report(fmt::format("the connection to {} has ended", connection_.name()));
    const error_code error = connection_.connect(retry, context, context.stop_token());
    if (retry) context.trouble().clear();
    begun_ = begun_ || !error;
    if (!error) return connection_.name();
    if (context.stop_token().stop_requested() || (retry && !broke_off())) return std::nullopt;
    connection_.throw_cannot_connect(retry ? ending_ : error);
  }

  std::size_t read(std::span<char> buffer, RuntimeContext& context) override {
    std::size_t count = 0;
    // An interruption that came too late for one read must not pass for the end of the next.
    do {
      ending_ = connection_.read(buffer, count, context);
    } while (ending_ == asio::error::operation_aborted && !context.stop_token().stop_requested());
    return count;
  }

  bool broke_off() const override { return ending_ != asio::error::eof; }

 private:
  Connection connection_;
  bool begun_ = false;
  error_code ending_;
};

class SocketOutput final : public ByteOutput {
 public:
  explicit SocketOutput(const Socket& address) : connection_(address) {}

  void open(std::string_view header, RuntimeContext& context) override {
    const error_code error = connection_.connect(false, context, context.cancel_token());
    if (error && !context.cancel_token().stop_requested()) connection_.throw_cannot_connect(error);
    ByteOutput::open(header, context);
  }

  void write(std::string_view records, RuntimeContext& context) override {
    const error_code error = connection_.write(records, context);
    if (!error || context.cancel_token().stop_requested()) return;
    throw Error("cannot write to {}: {}. Its last records may not have arrived; check the server.", connection_.name(),
                error.message());
  }

  void finish(RuntimeContext& context) override { connection_.close_gracefully(context); }

 private:
  Connection connection_;
};

}  // namespace

std::unique_ptr<ByteInput> Socket::make_input() const { return std::make_unique<SocketInput>(*this); }
std::unique_ptr<ByteOutput> Socket::make_output() const { return std::make_unique<SocketOutput>(*this); }

}  // namespace millrace
