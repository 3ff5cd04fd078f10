#pragma once

#include <mutex>

#include "common/http/client.h"

namespace muster {

// For how long a client waits for a server that has gone to come back.
constexpr Duration kLongestOutage = 60s;

// To a `muster serve`, with the user's token. For any number of threads.
class ServerConnection {
 public:
  explicit ServerConnection(const std::string& url);

  // Whatever its status.
  HttpResponse send(HttpRequest request);
  // Gives `take` the whole lines of a response as they come. Throws the server's refusal.
  void read_lines(const std::string& target, const std::function<void(std::string_view)>& take);

 private:
  [[nodiscard]] std::unique_ptr<HttpClient> new_client() const;
  HttpResponse send_on(HttpClient& client, HttpRequest request, const BodySink& sink) const;

  Url url_;
  std::string token_;
  TlsOptions tls_;
  std::mutex mutex_;
  std::unique_ptr<HttpClient> client_ = new_client();
};

// Throws the server's refusal, if it is one.
HttpResponse checked(HttpResponse response);

}  // namespace muster
