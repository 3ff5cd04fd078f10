#pragma once

#include <functional>
#include <memory>

#include "common/http/message.h"
#include "common/time.h"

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
