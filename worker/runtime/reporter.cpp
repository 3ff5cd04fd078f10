#include "reporter.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <nlohmann/json.hpp>
#include <span>

#include "tcp.h"

namespace muster::runtime {
namespace {

constexpr int kProtocolVersion = 1;
constexpr std::size_t kMaxUnsentBytes = 64 << 10;

Descriptor connect_to_agent(const std::string& name) {
  sockaddr_un address{};
  if (name.empty() || name.size() > sizeof address.sun_path) return {};
  address.sun_family = AF_UNIX;
  name.copy(address.sun_path, name.size());
  if (name.front() == '@') address.sun_path[0] = '\0';
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());

  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return {};
  return socket;
}

std::string to_line(int rank, const Report& report) {
  nlohmann::ordered_json metrics = {{"loss", report.loss},
                                    {"samplesPerSecond", report.samples_per_second}};
  if (report.accuracy) metrics["accuracy"] = *report.accuracy;
  const nlohmann::ordered_json message = {
      {"v", kProtocolVersion}, {"rank", rank}, {"step", report.step}, {"metrics", metrics}};
  return message.dump() + "\n";
}

}  // namespace

Reporter::Reporter(const std::string& socket_name, int rank)
    : socket_(connect_to_agent(socket_name)), rank_(rank) {}

void Reporter::send(const Report& report) {
  if (!socket_) return;
  // Old news gives way to new. The first line stays, because part of it may have been sent.
  if (unsent_.size() > kMaxUnsentBytes) unsent_.erase(unsent_.find('\n') + 1);
  unsent_ += to_line(rank_, report);
  flush();
}

void Reporter::flush() {
  auto rest = std::as_bytes(std::span(unsent_));
  if (!send_some(socket_, rest)) socket_ = {};
  unsent_.erase(0, unsent_.size() - rest.size());
}

}  // namespace muster::runtime
