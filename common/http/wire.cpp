#include "common/http/wire.h"

#include <sys/socket.h>

#include <cerrno>

namespace muster {
namespace {

using enum Transfer::Outcome;

Transfer outcome_of(ssize_t count, Transfer::Outcome wait) {
  if (count > 0) return {Moved, static_cast<std::size_t>(count)};
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return {wait};
  return {Closed, 0, count < 0 ? errno : 0};
}

class PlainWire : public Wire {
 public:
  explicit PlainWire(int socket) : socket_(socket) {}

  Transfer read(std::span<char> into) override {
    return outcome_of(recv(socket_, into.data(), into.size(), MSG_DONTWAIT), AwaitReadable);
  }

  Transfer write(std::string_view data) override {
    if (data.empty()) return {};
    return outcome_of(send(socket_, data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL),
                      AwaitWritable);
  }

 private:
  int socket_;
};

}  // namespace

std::unique_ptr<Wire> make_plain_wire(int socket) { return std::make_unique<PlainWire>(socket); }

}  // namespace muster
