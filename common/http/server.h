#pragma once

#include <functional>
#include <memory>

#include "common/http/message.h"
#include "common/http/wire.h"
#include "common/os/time.h"

namespace muster {

// Sends the response. Call it once, at any time and from any thread. If it is dropped
// uncalled, or the server has gone, the connection closes with no response.
using Respond = std::function<void(HttpResponse)>;
using HttpHandler = std::function<void(HttpRequest, Respond)>;

struct HttpServerOptions {
  Endpoint listen;  // host "*" is every address of both families; port 0 is any free one
  std::size_t max_body_bytes = 1 << 20;
  // Threads for handlers and body sources. With none they run on the I/O thread, and may not block.
  int workers = 0;
  // Room for the leader of the largest job, whose agents keep two each. Half may carry streams.
  std::size_t max_connections = 16384;
  // For a request's headers, for each 64 KiB of its body, and for a new connection to begin one.
  Duration request_timeout = 10s;
  // Between requests, and for a client to take any more of a response that is not a stream.
  Duration idle_timeout = 60s;
  // Asked, as a handler is, before a large body is read: do the headers show that the sender is no
  // stranger? A stranger may send 256 KiB. Without this, nobody is one.
  std::function<bool(const HttpRequest& head)> vouches_for = {};
  // With it the port also speaks TLS, and takes no bearer token in the clear.
  WireMaker tls = {};
  // Without TLS, whether it takes bearer tokens from loopback alone.
  bool plain_tokens_only_from_loopback = false;
};

// Serves from its own thread until it is destroyed.
class HttpServer {
 public:
  HttpServer(const HttpServerOptions& options, HttpHandler handler);
  ~HttpServer();

  [[nodiscard]] int port() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace muster
