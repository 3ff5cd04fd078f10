#include "simulated_link.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/crypto.h"
#include "common/doc/sparse_json.h"
#include "common/http/signature.h"
#include "worker/protocol/folding.h"

namespace muster {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

class SimulatedLink::Connection {
 public:
  using Hear = std::function<void(const HttpResponse&)>;

  Connection(asio::io_context& io, const Endpoint& leader, const std::string& key)
      : socket_(io), leader_(leader), key_(key) {
    socket_.connect({asio::ip::make_address(leader.host), static_cast<std::uint16_t>(leader.port)});
    socket_.set_option(asio::ip::tcp::no_delay(true));
  }

  // `hear` may destroy the connection.
  void call(HttpRequest request, Hear hear) {
    asked_ = std::move(request);
    hear_ = std::move(hear);
    sign(asked_, key_);
    sent_.method_string(asked_.method);
    sent_.target(asked_.target);
    sent_.set(http::field::host, leader_.text());
    for (const auto& [name, value] : asked_.headers) sent_.set(name, value);
    sent_.body() = std::move(asked_.body);
    sent_.prepare_payload();
    http::async_write(socket_, sent_, [this](const error_code& error, std::size_t) {
      check(error);
      std::string().swap(sent_.body());
      http::async_read(socket_, buffer_, received_, [this](const error_code& failure, std::size_t) {
        check(failure);
        finish();
      });
    });
  }

 private:
  static void check(const error_code& error) {
    if (error) throw Error(ErrorKind::Unavailable, "no answer from the leader: " + error.message());
  }

  void finish() {
    auto message = std::exchange(received_, {});
    HttpResponse response{.status = static_cast<int>(message.result_int()),
                          .body = std::move(message.body())};
    for (const auto& header : message)
      response.headers[lowercase(header.name_string().to_string())] = header.value().to_string();
    if (!is_signed(response, asked_, key_))
      throw Error(ErrorKind::Unavailable, "the leader's answer is not signed: " + response.body);
    std::exchange(hear_, {})(response);
  }

  asio::ip::tcp::socket socket_;
  const Endpoint& leader_;
  const std::string& key_;
  HttpRequest asked_;
  Hear hear_;
  http::request<http::string_body> sent_;
  boost::beast::flat_buffer buffer_;
  http::response<http::string_body> received_;
};

SimulatedLink::SimulatedLink(asio::io_context& io, Endpoint leader, std::string key, int node,
                             NodeReport& report, Obey obey)
    : leader_(std::move(leader)),
      key_(std::move(key)),
      node_path_(formatted("/v1/nodes/{}", node)),
      report_(report),
      obey_(std::move(obey)),
      io_(io),
      turn_(io),
      polls_(connect()) {
  polls_->call({"GET", "/v1/briefing"}, [this](const HttpResponse& answer) {
    briefing_ = from_json<Briefing>(decrypt(key_, answer.body));
    polls_ = connect();
    reports_ = connect();
    poll_after(0);
    send_report();
  });
}

SimulatedLink::~SimulatedLink() = default;

std::unique_ptr<SimulatedLink::Connection> SimulatedLink::connect() {
  return std::make_unique<Connection>(io_, leader_, key_);
}

void SimulatedLink::note_change(bool urgent) {
  send_at_ = std::min(send_at_, urgent ? now() : sent_at_ + report_spacing(spec()));
  await_turn();
}

void SimulatedLink::poll_after(std::int64_t version) {
  polls_->call({"GET", formatted("{}/desired?after={}", node_path_, version)},
               [this, version](const HttpResponse& answer) {
                 const auto desired = from_sparse_json<DesiredState>(answer.body);
                 if (desired.want != Want::Leave) poll_after(std::max(version, desired.version));
                 if (desired.version > version) obey_(desired);
               });
}

void SimulatedLink::await_turn() {
  if (is_sending_) return;
  turn_.expires_at(send_at_);
  turn_.async_wait([this](const error_code& cancelled) {
    if (!cancelled && !is_sending_) send_report();
  });
}

void SimulatedLink::send_report() {
  is_sending_ = true;
  ++report_.sequence;
  sent_at_ = now();
  send_at_ = sent_at_ + report_interval(spec());
  reports_->call({"PUT", node_path_, {}, to_sparse_json(folded(report_))},
                 [this](const HttpResponse& answer) {
                   is_sending_ = false;
                   if (!answer.ok()) send_at_ = now() + kPauseBeforeResending;
                   await_turn();
                 });
}

}  // namespace muster
