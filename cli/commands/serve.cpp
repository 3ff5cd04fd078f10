#include <algorithm>
#include <csignal>

#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/tls_choice.h"
#include "common/http/server.h"
#include "common/os/interfaces.h"
#include "common/os/signals.h"
#include "common/os/spawn.h"
#include "controller/server/rest_api.h"

namespace muster {
namespace {

constexpr const char* kDefaultAddress = "127.0.0.1:8470";
constexpr int kWorkers = 8;
constexpr int kUsualConnections = 2048;
// A large job's status is larger than any job file, whose own limit is checked when it is read.
constexpr std::size_t kLargestBody = 16 << 20;

// By what the name resolves to. One that does not is left for the attempt to listen to refuse.
bool is_reachable_by_others(const std::string& host) {
  return host == "*" || !std::ranges::all_of(resolve(host), is_loopback);
}

class ServeCommand : public Command {
 public:
  std::vector<Option> options() override {
    return tls_.options(
        {{"--listen", &listen_, formatted("Port 0 is any free one (default: {})", kDefaultAddress),
          "HOST:PORT"},
         report_.option(),
         {"--max-connections", &connections_,
          formatted("Half of them may follow logs (default: {})", kUsualConnections), "N"},
         {"--allow-plain-http", &allow_plain_, "Listen beyond loopback without TLS"}});
  }

  int run() override {
    Endpoint address = Endpoint::parse(listen_.value_or(kDefaultAddress));
    const WireMaker tls = tls_.load();
    const bool exposed = !tls && is_reachable_by_others(address.host);
    if (exposed && !allow_plain_) {
      throw Error(ErrorKind::Usage,
                  formatted("{} is not loopback, and over plain HTTP anyone on the way can read "
                            "the token and run commands as you",
                            address.host),
                  "add --tls-cert FILE and --tls-key FILE, or keep to 127.0.0.1 and use an SSH "
                  "tunnel, or add --allow-plain-http if you trust the network");
    }
    if (connections_.value_or(kUsualConnections) < 2)
      throw Error(ErrorKind::Usage, "--max-connections is too low", "use 2 or more");
    Signals signals({SIGINT, SIGTERM});
    std::signal(SIGPIPE, SIG_IGN);
    raise_open_file_limit();
    Controller controller(default_home(), site_profile());
    RestApi api(controller);
    const HttpServer server(
        {.listen = address,
         .max_body_bytes = kLargestBody,
         .workers = kWorkers,
         .max_connections = static_cast<std::size_t>(connections_.value_or(kUsualConnections)),
         .vouches_for = [&](const HttpRequest& head) { return api.vouches_for(head); },
         .tls = tls},
        [&](const HttpRequest& request, const Respond& respond) { respond(api.handle(request)); });
    address.port = server.port();
    const bool everywhere = contains(Strings{"0.0.0.0", "::", "*"}, address.host);
    // Leaders have no TLS. They sign their reports, which the same port takes in the clear.
    api.set_own_url(
        !report_.url().empty()
            ? report_.url()
            : "http://" + Endpoint{everywhere ? host_name() : address.host, address.port}.text());
    print(formatted("listening on {}://{}\n", tls ? "https" : "http", address.text()));
    print_error(formatted("muster: that URL is also the dashboard, whose token is in {}\n",
                          owner_token_path(controller.store().home()).string()));
    if (exposed) {
      print_error(
          "muster: this is plain HTTP, and whoever reads the token can run commands as you\n");
    }
    while (signals.take().empty()) {
      Poller poller;
      poller.watch(signals.fd(), [] {});
      poller.wait_until(Instant::max());
    }
    return 0;
  }

 private:
  std::optional<std::string> listen_;
  std::optional<int> connections_;
  bool allow_plain_ = false;
  ReportChoice report_;
  TlsChoice tls_;
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace muster
