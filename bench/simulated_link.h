#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "common/http/message.h"
#include "worker/protocol/messages.h"

namespace muster {

// Sends what a LeaderLink sends, at its pace and on as many connections. It has no threads of its
// own, so that thousands leave the cores to the leader. A connection that breaks ends the program.
class SimulatedLink {
 public:
  using Obey = std::function<void(const DesiredState&)>;

  // It begins to send `report` once it has the briefing, and reads it anew each time.
  SimulatedLink(boost::asio::io_context& io, Endpoint leader, std::string key, int node,
                NodeReport& report, Obey obey);
  ~SimulatedLink();

  [[nodiscard]] const JobSpec& spec() const { return briefing_.spec; }
  void note_change(bool urgent);

 private:
  class Connection;

  std::unique_ptr<Connection> connect();
  void poll_after(std::int64_t version);
  void await_turn();
  void send_report();

  Endpoint leader_;
  std::string key_, node_path_;
  NodeReport& report_;
  Obey obey_;
  Briefing briefing_;
  boost::asio::io_context& io_;
  boost::asio::steady_timer turn_;
  std::unique_ptr<Connection> polls_, reports_;
  Instant sent_at_, send_at_;
  bool is_sending_ = false;
};

}  // namespace muster
