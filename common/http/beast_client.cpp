#include "common/http/beast_client.h"

#include <poll.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/error.h"

namespace muster {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kMaxHeaderBytes = 65536;
constexpr std::size_t kMostBuffered = 256 << 20;

// A stream for Beast's blocking calls, which have no time-out of their own.
class TimedSocket {
 public:
  std::optional<Duration> timeout;

  [[nodiscard]] bool is_open() const { return static_cast<bool>(fd_); }
  void close() { fd_.close(); }

  // An idle connection that is readable has been closed by the server.
  [[nodiscard]] bool is_stale() const {
    pollfd idle{.fd = fd_.get(), .events = POLLIN, .revents = 0};
    return poll(&idle, 1, 0) != 0;
  }

  error_code connect(const Tcp::endpoint& to, const WireMaker& make_wire) {
    fd_ = Fd(socket(to.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int on = 1;
    setsockopt(fd_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd_.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    int failure = ::connect(fd_.get(), to.data(), to.size()) == 0 ? 0 : errno;
    if (failure == EINPROGRESS) {
      socklen_t size = sizeof failure;
      failure = ETIMEDOUT;
      if (wait(POLLOUT)) getsockopt(fd_.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
    }
    if (failure != 0) close();
    if (failure == 0) wire_ = make_wire(fd_.get());
    return {failure, boost::system::system_category()};
  }

  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error) {
    const asio::mutable_buffer first = *asio::buffer_sequence_begin(buffers);
    return transfer(error, [&] {
      return wire_->read({static_cast<char*>(first.data()), first.size()});
    });
  }

  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    std::array<char, 16384> gathered;
    const std::size_t size = asio::buffer_copy(asio::buffer(gathered), buffers);
    return transfer(error, [&] { return wire_->write({gathered.data(), size}); });
  }

  // Beast's concept asks for these, and never calls them here.
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers);
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers);

 private:
  [[nodiscard]] bool wait(short event) const {
    pollfd ready{.fd = fd_.get(), .events = event, .revents = 0};
    return poll(&ready, 1, timeout ? static_cast<int>(timeout->count()) : -1) != 0;
  }

  template <class Call>
  std::size_t transfer(error_code& error, const Call& call) {
    using enum Transfer::Outcome;
    for (error = {};;) {
      const Transfer done = call();
      if (done.outcome == Moved) return done.bytes;
      if (done.outcome != Closed && wait(done.outcome == AwaitReadable ? POLLIN : POLLOUT))
        continue;
      error.assign(done.outcome == Closed ? done.error : ETIMEDOUT,
                   boost::system::system_category());
      if (!error) error = asio::error::eof;
      return 0;
    }
  }

  Fd fd_;
  std::unique_ptr<Wire> wire_;
};

class BeastClient : public HttpClient {
 public:
  BeastClient(WireMaker make_wire, Url server, Duration timeout, Duration longest_pause,
              std::optional<Endpoint> proxy)
      : make_wire_(std::move(make_wire)),
        server_(std::move(server)),
        proxy_(std::move(proxy)),
        timeout_(timeout),
        longest_pause_(longest_pause) {}

  HttpResponse send(const HttpRequest& request, const BodySink& sink) override {
    socket_.timeout = timeout_;
    try {
      if (!socket_.is_open() || socket_.is_stale()) connect();
      write(request);
      return read(request, sink);
    } catch (...) {
      socket_.close();
      throw;
    }
  }

 private:
  void check(const error_code& error) const {
    if (!error) return;
    throw Error(ErrorKind::Unavailable,
                formatted("no answer from {}{}: {}", server_.endpoint.text(),
                          proxy_ ? " through the proxy " + proxy_->text() : "", error.message()));
  }

  void connect() {
    asio::io_context context;
    error_code error;
    const Endpoint to = proxy_.value_or(server_.endpoint);
    const auto found = Tcp::resolver(context).resolve(to.host, std::to_string(to.port),
                                                      Tcp::resolver::numeric_service, error);
    for (const auto& entry : found) {
      error = socket_.connect(entry.endpoint(), make_wire_);
      if (!error) break;
    }
    check(error);
  }

  void write(const HttpRequest& request) {
    http::request<http::string_body> message;
    message.method_string(request.method);
    message.target(server_.prefix + request.target);
    message.set(http::field::host, server_.endpoint.text());
    for (const auto& [name, value] : request.headers) message.set(name, value);
    message.body() = request.body;
    message.prepare_payload();
    error_code error;
    http::write(socket_, message, error);
    check(error);
  }

  HttpResponse read(const HttpRequest& request, const BodySink& sink) {
    boost::beast::flat_buffer buffer;
    buffer.reserve(16384);
    http::response_parser<http::buffer_body> parser;
    parser.header_limit(kMaxHeaderBytes);
    parser.body_limit(UINT64_MAX);
    parser.skip(request.method == "HEAD");
    error_code error;
    http::read_header(socket_, buffer, parser, error);
    check(error);
    HttpResponse response{.status = static_cast<int>(parser.get().result_int())};
    for (const auto& header : parser.get()) {
      response.headers[lowercase(header.name_string().to_string())] = header.value().to_string();
    }
    const bool streaming = sink && response.ok();
    if (streaming)
      socket_.timeout = longest_pause_ > 0s ? std::optional(longest_pause_) : std::nullopt;
    std::array<char, 16384> piece;
    while (!parser.is_done()) {
      auto& body = parser.get().body();
      body.data = piece.data();
      body.size = piece.size();
      http::read_some(socket_, buffer, parser, error);
      if (error != http::error::need_buffer) check(error);
      const std::string_view data(piece.data(), piece.size() - body.size);
      if (!streaming) response.body += data;
      if (response.body.size() > kMostBuffered) check(http::error::body_limit);
      if (streaming && !data.empty() && !sink(data)) break;
    }
    if (!parser.is_done() || !parser.keep_alive()) socket_.close();
    return response;
  }

  WireMaker make_wire_;
  Url server_;
  std::optional<Endpoint> proxy_;
  Duration timeout_, longest_pause_;
  TimedSocket socket_;
};

}  // namespace

std::unique_ptr<HttpClient> make_beast_client(const Url& server, Duration timeout) {
  if (server.scheme != "http") {
    throw Error(ErrorKind::Usage, formatted("{} needs TLS, which this client lacks", server.text()),
                "use an http:// URL");
  }
  return make_client_over(make_plain_wire, server, timeout, 0s);
}

std::unique_ptr<HttpClient> make_client_over(WireMaker make_wire, const Url& server,
                                             Duration timeout, Duration longest_pause,
                                             const std::optional<Endpoint>& proxy) {
  return std::make_unique<BeastClient>(std::move(make_wire), server, timeout, longest_pause, proxy);
}

}  // namespace muster
