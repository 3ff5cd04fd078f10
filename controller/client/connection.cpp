#include "controller/client/connection.h"

#include "common/http/tls.h"
#include "controller/home/job_store.h"
#include "controller/server/server.h"

namespace muster {
namespace {

constexpr Duration kTimeout = 90s;
constexpr const char* kSetToken = "set MUSTER_TOKEN to what is in the server's $MUSTER_HOME/token";

std::string find_token() {
  if (const auto token = setting("MUSTER_TOKEN")) return std::string(trim(*token));
  try {
    return read_token(owner_token_path(default_home()));
  } catch (const Error& error) {
    throw Error(ErrorKind::Usage, error.what(), kSetToken);
  }
}

TlsOptions find_authority() {
  const auto path = setting("MUSTER_SERVER_CA");
  if (!path) return {};
  const auto pem = read_file(*path, 1 << 20);
  if (pem && contains(*pem, "-----BEGIN CERTIFICATE-----")) return {.authority = *pem};
  throw Error(ErrorKind::Usage,
              formatted("MUSTER_SERVER_CA: {} {}", *path,
                        pem ? "holds no certificate in PEM" : "does not exist"),
              "name the certificate of the authority that signed the server's");
}

}  // namespace

HttpResponse checked(HttpResponse response) {
  if (response.ok()) return response;
  Value problem;
  try {
    problem = parse_json(response.body);
  } catch (const Error&) {
    // Not muster's own answer; its status is all that there is.
  }
  if (problem.find("detail") == nullptr) {
    throw Error(ErrorKind::Unavailable,
                formatted("the server answered with HTTP {}", response.status),
                "check that the URL is that of `muster serve`");
  }
  const ErrorKind kind = response.status == 404   ? ErrorKind::NotFound
                         : response.status == 503 ? ErrorKind::Unavailable
                         : response.status >= 500 ? ErrorKind::System
                                                  : ErrorKind::Usage;
  throw Error(kind, problem.get("detail").text,
              response.status == 401 ? kSetToken : problem.get("fix").text);
}

ServerConnection::ServerConnection(const std::string& url)
    : url_(Url::parse(url)),
      token_(find_token()),
      tls_(url_.scheme == "https" ? find_authority() : TlsOptions()) {}

// cpprestsdk neither says what is wrong with a certificate, nor shows whom it has connected to.
std::unique_ptr<HttpClient> ServerConnection::new_client() const {
  return make_private_client(url_, kTimeout, tls_, 0s);
}

HttpResponse ServerConnection::send(HttpRequest request) {
  const std::lock_guard lock(mutex_);
  return send_on(*client_, std::move(request), {});
}

void ServerConnection::read_lines(const std::string& target,
                                  const std::function<void(std::string_view)>& take) {
  std::string unfinished;
  // On a client of its own, so that it does not hold up other calls.
  checked(send_on(*new_client(), {"GET", target}, [&](std::string_view piece) {
    const std::size_t whole = (unfinished += piece).rfind('\n') + 1;
    take(std::string_view(unfinished).substr(0, whole));
    unfinished.erase(0, whole);
    return true;
  }));
}

HttpResponse ServerConnection::send_on(HttpClient& client, HttpRequest request,
                                       const BodySink& sink) const {
  request.headers["authorization"] = "Bearer " + token_;
  try {
    return client.send(request, sink);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Forbidden) {
      throw Error(ErrorKind::Usage, error.what(),
                  "set MUSTER_SERVER_CA to the certificate of its authority, and use a name "
                  "that its own certificate has");
    }
    if (!error.fix().empty()) throw;
    throw Error(error.kind(), error.what(),
                "start `muster serve` there, or leave out --server and MUSTER_SERVER");
  }
}

}  // namespace muster
