#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/commands/tls_choice.h"
#include "cli/job_arguments.h"
#include "common/os/interfaces.h"
#include "controller/home/job_store.h"
#include "controller/server/server.h"

namespace muster {
namespace {

constexpr const char* kDefaultAddress = "127.0.0.1:8470";
constexpr int kUsualConnections = 2048;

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
    const Endpoint address = Endpoint::parse(listen_.value_or(kDefaultAddress));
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
    const ServerOptions options{default_home(), address, report_.url(),
                                static_cast<std::size_t>(connections_.value_or(kUsualConnections)),
                                tls};
    run_server(options, [&](const Endpoint& got) {
      print(formatted("listening on {}://{}\n", tls ? "https" : "http", got.text()));
      print_error(formatted("muster: that URL is also the dashboard, whose token is in {}\n",
                            owner_token_path(options.home).string()));
      if (exposed) {
        print_error(
            "muster: this is plain HTTP, and whoever reads the token can run commands as you\n");
      }
    });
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
