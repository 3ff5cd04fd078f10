#include "common/http/server.h"

#include <poll.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <map>
#include <thread>

#include "common/error.h"
#include "common/http/admission.h"
#include "common/os/environment.h"

namespace muster {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Tcp = asio::ip::tcp;

constexpr std::size_t kMaxHeaderBytes = 65536;
constexpr std::size_t kBodyStride = 64 << 10;
constexpr std::size_t kMostUnasked = 16 << 10;
constexpr std::size_t kMostFromAStranger = 256 << 10;
constexpr std::size_t kMostFromAllStrangers = 16 << 20;
// Long, because the reader of a stream may be a pager.
constexpr Duration kStreamTimeout = 1h;
constexpr Duration kLinger = 2s;
constexpr char kTlsHandshake = 0x16;

// An empty string keeps its memory, and an idle connection should not.
void release(std::string& text) { std::string().swap(text); }

std::string head_of(const HttpResponse& response) {
  std::string text =
      formatted("HTTP/1.1 {} {}\r\n", response.status,
                http::obsolete_reason(http::int_to_status(response.status)).to_string());
  for (const auto& [name, value] : response.headers) text += formatted("{}: {}\r\n", name, value);
  return text + "\r\n";
}

HttpResponse too_busy(const std::string& detail) {
  HttpResponse refusal = problem_response(503, detail, "close some, or try again shortly");
  refusal.headers["retry-after"] = "1";
  return refusal;
}

HttpResponse too_much_from_a_stranger() {
  HttpResponse refusal = problem_response(
      401, formatted("a body of over {} bytes is not read from a stranger", kMostFromAStranger),
      "send a token that may write");
  refusal.headers["www-authenticate"] = "Bearer";
  return refusal;
}

class Connection;

struct Service : std::enable_shared_from_this<Service> {
  Service(HttpServerOptions settings, HttpHandler handle)
      : options(std::move(settings)), handler(std::move(handle)) {}

  HttpServerOptions options;
  HttpHandler handler;
  // These two outlive the connections, which `io` holds.
  Admission admission{options.max_connections, kMostFromAllStrangers};
  std::size_t streams = 0;
  asio::io_context io{1};
  std::optional<asio::thread_pool> workers;
  // Kept here and not by their Respond, which may outlive the server. For the I/O thread only.
  std::map<std::uint64_t, std::shared_ptr<Connection>> unanswered;
  std::uint64_t requests = 0;
  std::array<char, 16384> piece{};  // shared, so that a connection costs little

  void off_io_thread(std::function<void()> work) {
    if (workers) {
      asio::post(*workers, std::move(work));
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

// One client. Every member runs on the I/O thread. It ends when nothing refers to it any more.
class Connection : public Admission::Slot, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, Service& service, bool has_room)
      : Slot(service.admission),
        socket_(std::move(socket)),
        service_(service),
        deadline_(service.io),
        pause_(service.io),
        has_room_(has_room) {}
  ~Connection() override { end_stream(); }

  void read_request() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(service_.options.max_body_bytes);
    is_head_ = continued_ = false;
    vouched_.reset();
    strides_ = 0;
    await_peer();
    // Only a connection that has been used before may be idle, and is closed without a word.
    stage_ = keep_alive_ && received_.empty() ? Stage::Idle : Stage::Head;
    give_up_after(stage_ == Stage::Idle ? options().idle_timeout : options().request_timeout);
    parse();
  }

  void respond(HttpResponse response) {
    const bool has_body = !is_head_ && response.status != 204;
    if (response.stream && has_body && service_.streams >= (options().max_connections + 1) / 2) {
      response = too_busy(formatted("the server already sends {} streams", service_.streams));
    }
    stage_ = Stage::Answer;
    if (!keep_alive_) response.headers["connection"] = "close";
    if (response.stream && chunked_) response.headers["transfer-encoding"] = "chunked";
    if (!response.stream && response.status != 204) {
      response.headers["content-length"] = std::to_string(response.body.size());
    }
    std::string text = head_of(response);
    if (has_body) {
      text += response.body;
      source_ = std::move(response.stream);
    }
    if (source_) ++service_.streams;
    if (!source_) await_peer();
    transmit(std::move(text), source_ ? &Connection::pull : &Connection::finish);
  }

 private:
  using Step = void (Connection::*)();
  enum class Stage { Idle, Head, Body, Answer };

  [[nodiscard]] const HttpServerOptions& options() const { return service_.options; }

  void give_up_after(Duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](const error_code& cancelled) {
      const auto self = weak.lock();
      // A wait that had already ended when the deadline was moved is not cancelled.
      if (self && !cancelled && self->deadline_.expiry() <= std::chrono::steady_clock::now())
        self->time_out();
    });
  }

  void stop_the_clock() { deadline_.expires_at(std::chrono::steady_clock::time_point::max()); }

  void time_out() {
    const std::string time = format_duration(options().request_timeout);
    hang_up(problem_response(
        408,
        stage_ == Stage::Body
            ? formatted("the body came slower than {} bytes in {}", kBodyStride, time)
            : formatted("the request's headers did not arrive within {}", time),
        "send the request without pauses"));
  }

  void turned_out() override {
    hang_up(too_busy("the server has too many connections, or unfinished requests"));
  }

  // Says why, if a request is under way and that takes no waiting.
  void hang_up(HttpResponse reason) {
    if (socket_.is_open() && (stage_ == Stage::Head || stage_ == Stage::Body)) {
      if (!wire_) wire_ = make_plain_wire(socket_.native_handle());
      reason.headers["connection"] = "close";
      reason.headers["content-length"] = std::to_string(reason.body.size());
      attempt([&] { return wire_->write(head_of(reason) + reason.body); });
    }
    close();
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    leave();
  }

  template <class Call>
  static Transfer attempt(const Call& call) {
    try {
      return call();
    } catch (const Error&) {
      return {Transfer::Outcome::Closed};
    }
  }

  void await(Transfer::Outcome wait, Step step) {
    const bool reading = wait == Transfer::Outcome::AwaitReadable;
    socket_.async_wait(reading ? Tcp::socket::wait_read : Tcp::socket::wait_write,
                       [self = shared_from_this(), step](const error_code& error) {
                         if (!error && self->socket_.is_open()) (*self.*step)();
                       });
  }

  // It always waits first, so that a fast sender takes turns with the others.
  void receive(Step next) {
    next_ = next;
    await(Transfer::Outcome::AwaitReadable, &Connection::read_piece);
  }

  void read_piece() {
    using enum Transfer::Outcome;
    const Transfer done = attempt(
        [&] { return choose_wire() ? wire_->read(service_.piece) : Transfer{AwaitReadable}; });
    if (done.outcome == Closed) return close();
    if (done.outcome != Moved) return await(done.outcome, &Connection::read_piece);
    if (stage_ == Stage::Idle) {
      stage_ = Stage::Head;
      await_peer();
      give_up_after(options().request_timeout);
    }
    received_.append(service_.piece.data(), done.bytes);
    if (stage_ != Stage::Answer) hold(done.bytes);
    if (socket_.is_open()) (this->*next_)();
  }

  // No HTTP request starts as a TLS handshake does. False until the first byte has come.
  bool choose_wire() {
    if (wire_) return true;
    const int socket = socket_.native_handle();
    char first = 0;
    if (options().tls && recv(socket, &first, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN)
      return false;
    encrypted_ = first == kTlsHandshake;
    wire_ = encrypted_ ? options().tls(socket) : make_plain_wire(socket);
    return true;
  }

  void transmit(std::string data, Step next) {
    sending_ = std::move(data);
    sent_ = 0;
    next_ = next;
    write_rest();
  }

  void write_rest() {
    using enum Transfer::Outcome;
    while (sent_ < sending_.size()) {
      if (!socket_.is_open()) return;
      const Transfer done =
          attempt([&] { return wire_->write(std::string_view(sending_).substr(sent_)); });
      if (done.outcome == Closed) return close();
      if (done.outcome != Moved) {
        if (stage_ == Stage::Answer)
          give_up_after(source_ ? kStreamTimeout : options().idle_timeout);
        return await(done.outcome, &Connection::write_rest);
      }
      sent_ += done.bytes;
    }
    release(sending_);
    asio::post(service_.io, [self = shared_from_this()] {
      if (self->socket_.is_open()) (*self.*self->next_)();
    });
  }

  // The header is parsed in a step of its own: only then is a declared length held to the limit.
  error_code feed_parser() {
    error_code error;
    try {
      while (!received_.empty() && !parser_->is_done() && !error) {
        received_.erase(0, parser_->put(asio::buffer(received_), error));
      }
    } catch (const std::length_error&) {
      return http::error::header_limit;  // as a field after the last chunk can be
    }
    if (received_.empty()) release(received_);
    if (error != http::error::need_more) return error;
    return received_.size() > kMaxHeaderBytes ? http::error::header_limit : error_code();
  }

  void parse() {
    if (const error_code error = feed_parser()) return refuse(refusal_for(error));
    if (!parser_->is_header_done()) return receive(&Connection::parse);
    if (stage_ == Stage::Head) {
      if (auto refusal = refusal_of_head()) return refuse(std::move(*refusal));
    }
    if (parser_->is_done()) return dispatch();

    const std::size_t so_far = parser_->get().body().size();
    if (std::exchange(stage_, Stage::Body) == Stage::Head || so_far / kBodyStride > strides_) {
      strides_ = so_far / kBodyStride;
      give_up_after(options().request_timeout);
    }
    const std::uint64_t size = parser_->content_length().value_or(so_far);
    if (!vouched_.has_value() && size > kMostUnasked) {
      ask_who_vouches();
    } else if (vouched_ == false && size > kMostFromAStranger) {
      refuse(too_much_from_a_stranger());
    } else if (!std::exchange(continued_, true) &&
               parser_->get()[http::field::expect] == "100-continue") {
      transmit("HTTP/1.1 100 Continue\r\n\r\n", &Connection::parse);
    } else {
      receive(&Connection::parse);
    }
  }

  [[nodiscard]] HttpResponse refusal_for(const error_code& error) const {
    if (error == http::error::body_limit) {
      return problem_response(
          413, formatted("the body is larger than {} bytes", options().max_body_bytes));
    }
    if (error == http::error::header_limit)
      return problem_response(431, formatted("the headers are over {} bytes", kMaxHeaderBytes));
    return problem_response(400, "not a valid HTTP request: " + error.message());
  }

  std::optional<HttpResponse> refusal_of_head() {
    is_head_ = parser_->get().method() == http::verb::head;
    if (!has_room_) {
      return too_busy(
          formatted("all of the server's {} connections are in use", options().max_connections));
    }
    const std::string authorization = lookup(head().headers, "authorization").value_or("");
    if (encrypted_ || !lowercase(authorization).starts_with("bearer")) return std::nullopt;
    if (options().tls) {
      return problem_response(403, "this server takes tokens over TLS only",
                              "use an https:// URL, and replace the token if others could see it");
    }
    if (options().plain_tokens_only_from_loopback && !is_from_loopback()) {
      return problem_response(403, "this server takes no token over plain HTTP from another host",
                              "use `kubectl port-forward`, or give it a certificate; and replace "
                              "the token if others could see it");
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_from_loopback() const {
    boost::system::error_code gone;
    const auto peer = socket_.remote_endpoint(gone).address();
    if (gone) return false;
    return peer.is_v6() && peer.to_v6().is_v4_mapped() ? peer.to_v6().to_v4().is_loopback()
                                                       : peer.is_loopback();
  }

  void refuse(HttpResponse refusal) {
    keep_alive_ = false;
    parser_.reset();
    release(received_);
    respond(std::move(refusal));
  }

  [[nodiscard]] HttpRequest head() const {
    const auto& message = parser_->get();
    HttpRequest request{message.method_string().to_string(), message.target().to_string()};
    for (const auto& header : message) {
      request.headers[lowercase(header.name_string().to_string())] = header.value().to_string();
    }
    return request;
  }

  void ask_who_vouches() {
    HttpRequest request = head();
    // A declared length proves nothing if the body is chunked after all.
    if (!parser_->content_length()) request.headers.erase("content-length");
    service_.off_io_thread([self = shared_from_this(), request = std::move(request)]() mutable {
      bool known = false;
      try {
        known = !self->options().vouches_for || self->options().vouches_for(request);
      } catch (const std::exception&) {
        // What cannot be checked is not vouched for.
      }
      asio::io_context& io = self->service_.io;
      asio::post(io, [self = std::move(self), known] { self->hear_who_vouches(known); });
    });
  }

  void hear_who_vouches(bool known) {
    if (!socket_.is_open()) return;
    vouched_ = known;
    if (known) keep();
    parse();
  }

  void dispatch() {
    stop_the_clock();
    keep();
    stage_ = Stage::Answer;
    HttpRequest request = head();
    chunked_ = parser_->get().version() >= 11;
    keep_alive_ = chunked_ && parser_->get().keep_alive();
    request.body = std::move(parser_->get().body());
    parser_.reset();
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

  // The worker hands its reference back, so that no connection is destroyed on its thread.
  void pull() {
    stop_the_clock();
    service_.off_io_thread([self = shared_from_this()]() mutable {
      asio::io_context& io = self->service_.io;
      try {
        auto piece = self->source_();
        asio::post(io, [self = std::move(self), piece = std::move(piece)] { self->push(piece); });
      } catch (const std::exception&) {
        // Without its last chunk, the client knows that the body is incomplete.
        asio::post(io, [self = std::move(self)] { self->close(); });
      }
    });
  }

  void push(const std::optional<std::string>& piece) {
    if (!piece) {
      end_stream();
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

  void end_stream() {
    if (source_) --service_.streams;
    source_ = nullptr;
  }

  bool client_is_there() {
    pollfd gone{.fd = socket_.native_handle(), .events = POLLRDHUP, .revents = 0};
    return socket_.is_open() && poll(&gone, 1, 0) <= 0;
  }

  void finish() {
    if (keep_alive_) return read_request();
    // Closing with a request still arriving would reset the connection, and lose our answer.
    wire_->finish();
    wire_ = make_plain_wire(socket_.native_handle());
    error_code ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    await_peer();
    give_up_after(kLinger);
    discard();
  }

  void discard() {
    release(received_);
    receive(&Connection::discard);
  }

  Tcp::socket socket_;
  Service& service_;
  asio::steady_timer deadline_, pause_;
  std::unique_ptr<Wire> wire_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string received_, sending_;
  std::size_t sent_ = 0, strides_ = 0;
  Stage stage_ = Stage::Head;
  Step next_ = nullptr;  // after the read or the write that is under way
  BodySource source_;
  Pacer pacer_;
  std::optional<bool> vouched_;  // once asked
  bool has_room_, encrypted_ = false;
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
    throw Error(ErrorKind::System,
                formatted("cannot listen on {}: {}", where.text(), error.message()),
                "choose another address, or port 0 for any free one");
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, Tcp::socket socket) {
      if (error) {  // out of descriptors, which passes
        retry_.expires_after(service_->admission.turn_out_one() ? 0ms : 100ms);
        retry_.async_wait([this](const error_code&) { accept(); });
        return;
      }
      socket.set_option(Tcp::no_delay(true), error);
      const bool has_room = service_->admission.make_room();
      std::make_shared<Connection>(std::move(socket), *service_, has_room)->read_request();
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
