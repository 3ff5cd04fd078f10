// What lies between HTTP and a socket. TLS is one kind, so that the static agent links none of it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

namespace muster {

struct Transfer {
  enum class Outcome { Moved, AwaitReadable, AwaitWritable, Closed };
  Outcome outcome = Outcome::Moved;
  std::size_t bytes = 0;
  int error = 0;  // with Closed: an errno, or 0 if the peer has merely finished
};

// It never blocks, and does not own its socket. After a wait, repeat the call that asked for it.
// A peer that breaks the protocol, or cannot be trusted, makes a call throw an Error.
class Wire {
 public:
  virtual ~Wire() = default;

  // Given room for 16 KiB it keeps nothing back, and only then does the socket show if there is
  // more.
  virtual Transfer read(std::span<char> into) = 0;
  virtual Transfer write(std::string_view data) = 0;
  // Tells the peer that nothing more will be written, if that takes no waiting.
  virtual void finish() {}
};

using WireMaker = std::function<std::unique_ptr<Wire>(int socket)>;

std::unique_ptr<Wire> make_plain_wire(int socket);

}  // namespace muster
