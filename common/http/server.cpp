#include "common/http/server.h"

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <map>
#include <thread>

#include "common/error.h"

namespace muster {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kMaxHeaderBytes = 65536;
constexpr Duration kRequestTimeout = 60s;
// Long, because the reader of a stream may be a pager.
constexpr Duration kWriteTimeout = 1h;
constexpr Duration kLinger = 2s;

class Connection;

struct Service : std::enable_shared_from_this<Service> {
  Service(HttpServerOptions settings, HttpHandler handle)
      : options(std::move(settings)), handler(std::move(handle)) {}

  HttpServerOptions options;
  HttpHandler handler;
  asio::io_context io{1};
  std::optional<asio::thread_pool> workers;
  // Kept here and not by their Respond, which may outlive the server. For the I/O thread only.
  std::map<std::uint64_t, std::shared_ptr<Connection>> unanswered;
  std::uint64_t requests = 0;

  void off_io_thread(const std::function<void()>& work) {
    if (workers) {
      asio::post(*workers, work);
    } else {
      work();
    }
  }
};

// The right to answer one request. Dropped unused, it closes the connection.
class Ticket {
 public:
  Ticket(Service& service, std::uint64_t request)
      : service_(service.weak_from_this()), request_(request) {}
  Ticket(const Ticket&) = delete;
  ~Ticket() { settle(std::nullopt); }

  void settle(std::optional<HttpResponse> response) const;

 private:
  std::weak_ptr<Service> service_;
  std::uint64_t request_;
};

// One client. Every member runs on the I/O thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, Service& service)
      : socket_(std::move(socket)), service_(service), deadline_(service.io), pause_(service.io) {}

  void read_request() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(service_.options.max_body_bytes);
    is_head_ = continued_ = false;
    close_after(kRequestTimeout);
    parse();
  }

  void respond(HttpResponse response) {
    close_after(kWriteTimeout);
    const auto status = http::int_to_status(response.status);
    std::string text =
        formatted("HTTP/1.1 {} {}\r\n", response.status, http::obsolete_reason(status).to_string());
    if (!keep_alive_) response.headers["connection"] = "close";
    if (response.stream && chunked_) response.headers["transfer-encoding"] = "chunked";
    if (!response.stream && status != http::status::no_content) {
      response.headers["content-length"] = std::to_string(response.body.size());
    }
    for (const auto& [name, value] : response.headers) text += formatted("{}: {}\r\n", name, value);
    text += "\r\n";
    if (!is_head_ && status != http::status::no_content) {
      text += response.body;
      source_ = std::move(response.stream);
    }
    transmit(std::move(text), source_ ? &Connection::pull : &Connection::finish);
  }

 private:
  using Step = void (Connection::*)();

  void close_after(Duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](const error_code& cancelled) {
      error_code ignored;
      if (const auto self = weak.lock(); self && !cancelled) self->socket_.close(ignored);
    });
  }

  // On an error the connection ends, because nothing refers to it any more.
  void receive(Step next) {
    socket_.async_read_some(asio::buffer(piece_), [self = shared_from_this(), next](
                                                      const error_code& error, std::size_t size) {
      self->received_.append(self->piece_.data(), size);
      if (!error) (*self.*next)();
    });
  }

  void transmit(std::string data, Step next) {
    sending_ = std::move(data);
    asio::async_write(socket_, asio::buffer(sending_),
                      [self = shared_from_this(), next](const error_code& error, std::size_t) {
                        if (!error) (*self.*next)();
                      });
  }

  // The header is parsed in a step of its own: only then is a declared length held to the limit.
  void parse() {
    error_code error;
    while (!received_.empty() && !parser_->is_done() && !error) {
      received_.erase(0, parser_->put(asio::buffer(received_), error));
    }
    if (error == http::error::need_more && received_.size() > kMaxHeaderBytes) {
      error = http::error::header_limit;
    }
    if (error && error != http::error::need_more) {
      refuse(error);
    } else if (parser_->is_done()) {
      dispatch();
    } else if (parser_->is_header_done() && !std::exchange(continued_, true) &&
               parser_->get()[http::field::expect] == "100-continue") {
      transmit("HTTP/1.1 100 Continue\r\n\r\n", &Connection::parse);
    } else {
      receive(&Connection::parse);
    }
  }

  void refuse(const error_code& error) {
    keep_alive_ = false;
    if (error == http::error::body_limit) {
      respond(problem_response(
          413, formatted("the body is larger than {} bytes", service_.options.max_body_bytes)));
    } else if (error == http::error::header_limit) {
      respond(problem_response(431, formatted("the headers are over {} bytes", kMaxHeaderBytes)));
    } else {
      respond(problem_response(400, "not a valid HTTP request: " + error.message()));
    }
  }

  void dispatch() {
    deadline_.cancel();
    auto message = parser_->release();
    chunked_ = message.version() >= 11;
    keep_alive_ = chunked_ && message.keep_alive();
    is_head_ = message.method() == http::verb::head;
    HttpRequest request{message.method_string().to_string(), message.target().to_string()};
    for (const auto& header : message) {
      request.headers[lowercase(header.name_string().to_string())] = header.value().to_string();
    }
    request.body = std::move(message.body());
    service_.unanswered[++service_.requests] = shared_from_this();
    const Respond answer = [ticket = std::make_shared<Ticket>(service_, service_.requests)](
                               HttpResponse response) { ticket->settle(std::move(response)); };
    service_.off_io_thread([&service = service_, request = std::move(request), answer]() mutable {
      try {
        service.handler(std::move(request), answer);
      } catch (const std::exception& error) {
        answer(problem_response(500, error.what()));
      }
    });
  }

  void pull() {
    service_.off_io_thread([self = shared_from_this()] {
      try {
        asio::post(self->service_.io, [self, piece = self->source_()] { self->push(piece); });
      } catch (const std::exception&) {
        // Without its last chunk, the client knows that the body is incomplete.
        asio::post(self->service_.io, [self] { self->socket_.close(); });
      }
    });
  }

  void push(const std::optional<std::string>& piece) {
    close_after(kWriteTimeout);
    if (!piece) {
      source_ = nullptr;
      transmit(chunked_ ? "0\r\n\r\n" : "", &Connection::finish);
    } else if (!piece->empty()) {
      pacer_.saw_change();
      transmit(chunked_ ? formatted("{:x}\r\n{}\r\n", piece->size(), *piece) : *piece,
               &Connection::pull);
    } else if (client_is_there()) {
      pause_.expires_after(pacer_.pause());
      pause_.async_wait([self = shared_from_this()](const error_code&) { self->pull(); });
    }
  }

  bool client_is_there() {
    char next = 0;
    const ssize_t count = recv(socket_.native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT);
    return count > 0 || (count < 0 && errno == EAGAIN);
  }

  void finish() {
    if (keep_alive_) {
      read_request();
      return;
    }
    // Closing with a request still arriving would reset the connection, and lose our answer.
    error_code ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    close_after(kLinger);
    discard();
  }

  void discard() {
    received_.clear();
    receive(&Connection::discard);
  }

  Tcp::socket socket_;
  Service& service_;
  asio::steady_timer deadline_, pause_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::array<char, 8192> piece_{};
  std::string received_, sending_;
  BodySource source_;
  Pacer pacer_;
  bool keep_alive_ = false, chunked_ = true, is_head_ = false, continued_ = false;
};

void Ticket::settle(std::optional<HttpResponse> response) const {
  const auto service = service_.lock();
  if (!service) return;
  asio::post(service->io, [&unanswered = service->unanswered, request = request_,
                           response = std::move(response)]() mutable {
    const auto waiting = unanswered.extract(request);
    if (waiting && response) waiting.mapped()->respond(std::move(*response));
  });
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const HttpServerOptions& options, HttpHandler handler)
      : service_(std::make_shared<Service>(options, std::move(handler))),
        acceptor_(service_->io),
        retry_(service_->io) {
    listen(options.listen);
    if (options.workers > 0) service_->workers.emplace(options.workers);
    accept();
    thread_ = std::thread([this] { service_->io.run(); });
  }

  ~Listener() {
    // Queued behind the responses already given, so that those are sent first.
    asio::post(service_->io, [this] { service_->io.stop(); });
    thread_.join();
    service_->workers.reset();
  }

  [[nodiscard]] int port() const { return port_; }

 private:
  void listen(const Endpoint& where) {
    error_code error;
    std::vector<Tcp::endpoint> choices;
    if (where.host == "*") {
      choices = {{Tcp::v6(), static_cast<std::uint16_t>(where.port)},
                 {Tcp::v4(), static_cast<std::uint16_t>(where.port)}};
    } else {
      for (const auto& entry : Tcp::resolver(service_->io)
                                   .resolve(where.host, std::to_string(where.port),
                                            Tcp::resolver::numeric_service, error)) {
        choices.push_back(entry.endpoint());
      }
    }
    for (const auto& choice : choices) {
      acceptor_.close(error);
      acceptor_.open(choice.protocol(), error);
      if (!error) acceptor_.set_option(Tcp::acceptor::reuse_address(true), error);
      if (!error && choice.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false), error);
      if (!error) acceptor_.bind(choice, error);
      if (!error) acceptor_.listen(asio::socket_base::max_listen_connections, error);
      if (error) continue;
      port_ = acceptor_.local_endpoint().port();
      return;
    }
    throw Error(Fault::System, formatted("cannot listen on {}: {}", where.text(), error.message()),
                "choose another address, or port 0 for any free one");
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, Tcp::socket socket) {
      if (error) {  // out of descriptors, which passes
        retry_.expires_after(100ms);
        retry_.async_wait([this](const error_code&) { accept(); });
        return;
      }
      socket.set_option(Tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), *service_)->read_request();
      accept();
    });
  }

  std::shared_ptr<Service> service_;
  Tcp::acceptor acceptor_;
  asio::steady_timer retry_;
  int port_ = 0;
  std::thread thread_;
};

HttpServer::HttpServer(const HttpServerOptions& options, HttpHandler handler)
    : listener_(std::make_unique<Listener>(options, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

}  // namespace muster
