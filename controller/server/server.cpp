#include "controller/server/server.h"
#include "controller/home/expiry.h"

#include <csignal>

#include "common/command_line.h"
#include "common/crypto.h"
#include "common/http/server.h"
#include "common/os/folder_sync.h"
#include "common/os/signals.h"
#include "common/os/spawn.h"
#include "controller/server/rest_api.h"
#include "controller/server/served_home.h"
#include "store/private_home.h"

namespace muster {
namespace {

constexpr Duration kExpiryInterval = 2s;
constexpr int kWorkers = 8;
// A large job's status is larger than any job file, whose own limit is checked when it is read.
constexpr std::size_t kLargestBody = 16 << 20;

Fd claim_home(const fs::path& home) {
  make_lasting_directories(home);
  check_private(home);
  Fd lock = try_lock(home / "serve.lock");
  if (!lock) {
    throw Error(ErrorKind::Conflict, "another `muster serve` is using " + home.string(),
                "use that one, or give this one its own MUSTER_HOME");
  }
  return lock;
}

// A full disk has no room for one, and is no reason not to serve.
std::optional<std::string> read_only_token(const fs::path& home) {
  try {
    return private_token(home / "read-token");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::System) throw;
    print_error(formatted("muster: there is no read-only token: {}\n", error.what()));
    return std::nullopt;
  }
}

bool bears(const HttpRequest& request, const std::string& token) {
  return same_secret(bearer_token(request), token);
}

// The routes over a home, for those who hold its tokens.
class HomeApi : public RestApi {
 public:
  explicit HomeApi(const fs::path& home)
      : RestApi({"The token in $MUSTER_HOME/token; for GET, also the one in "
                 "$MUSTER_HOME/read-token."}),
        only_server_(claim_home(home)),
        token_(private_token(owner_token_path(home))),
        read_token_(read_only_token(home)),
        service_(std::make_shared<ServedHome>(home)) {}

  ServedHome& service() { return *service_; }

  // Whether a request's headers alone show that its body is worth reading.
  [[nodiscard]] bool vouches_for(const HttpRequest& head) const {
    if (bears(head, token_)) return true;
    const Strings path = head.path();
    return path.size() == 4 && has_leaders_head(head, token_of(path[2]));
  }

 private:
  [[nodiscard]] const JobStore& store() const { return service_->controller().store(); }

  [[nodiscard]] std::string token_of(const std::string& id) const {
    return read_token(store().directory(id).token());
  }

  std::optional<HttpResponse> guard(const HttpRequest& request, Access access,
                                    const std::string& id) override {
    const bool is_owner = bears(request, token_);
    if (access == Access::Owner && is_owner) return std::nullopt;
    if (is_owner) return problem_response(403, "only a job's leader writes its status");
    if (read_token_ && bears(request, *read_token_)) {
      if (access == Access::Owner && (request.method == "GET" || request.method == "HEAD"))
        return std::nullopt;
      return problem_response(403, "this token may only read",
                              "use the one in the server's $MUSTER_HOME/token");
    }
    if (access == Access::Owner)
      return unauthorised("send `Authorization: Bearer` with the server's $MUSTER_HOME/token");
    try {
      if (is_from_leader(request, token_of(id))) return std::nullopt;
    } catch (const Error&) {
      // A stranger does not learn whether the job exists.
    }
    return unauthorised("use the job's own token");
  }

  std::shared_ptr<Service> service_for(const Call& /*call*/) override { return service_; }

  void receive(const Call& call, LaunchReport report) override {
    service_->controller().receive(call.id, report);
  }

  [[nodiscard]] bool is_ready() const override { return is_folder(store().home()); }
  std::string metrics() override { return jobs_metric(service_->index().count_by_phase()); }

  Fd only_server_;
  std::string token_;
  std::optional<std::string> read_token_;
  std::shared_ptr<ServedHome> service_;
};

}  // namespace

void run_server(const ServerOptions& options,
                const std::function<void(const Endpoint&)>& on_listening) {
  Signals signals({SIGINT, SIGTERM});
  std::signal(SIGPIPE, SIG_IGN);
  raise_open_file_limit();
  HomeApi api(options.home);
  const HttpServer server(
      {.listen = options.listen,
       .max_body_bytes = kLargestBody,
       .workers = kWorkers,
       .max_connections = options.max_connections,
       .vouches_for = [&](const HttpRequest& head) { return api.vouches_for(head); },
       .tls = options.tls},
      [&](const HttpRequest& request, const Respond& respond) { respond(api.handle(request)); });
  const Endpoint address{options.listen.host, server.port()};
  const bool everywhere = contains(Strings{"0.0.0.0", "::", "*"}, address.host);
  // Leaders have no TLS. They sign their reports, which the same port takes in the clear.
  api.service().set_own_url(
      !options.report_to.empty()
          ? options.report_to
          : "http://" + Endpoint{everywhere ? host_name() : address.host, address.port}.text());
  on_listening(address);
  while (signals.take().empty()) {
    Poller poller;
    poller.watch(signals.fd(), [] {});
    poller.wait_until(now() + kExpiryInterval);
    delete_expired(api.service().controller(), wall_clock());
  }
}

}  // namespace muster
