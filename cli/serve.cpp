#include <csignal>

#include "cli/commands.h"
#include "cli/job_arguments.h"
#include "common/http/server.h"
#include "common/interfaces.h"
#include "common/signals.h"
#include "common/spawn.h"
#include "controller/rest_api.h"

namespace muster {
namespace {

constexpr const char* kDefaultAddress = "127.0.0.1:8470";
constexpr int kWorkers = 8;
// A large job's status is larger than any job file, whose own limit is checked when it is read.
constexpr std::size_t kLargestBody = 16 << 20;

class ServeCommand : public Command {
 public:
  std::vector<Option> options() override {
    return {{"--listen", &listen_,
             formatted("Port 0 is any free one (default: {})", kDefaultAddress), "HOST:PORT"},
            report_.option()};
  }

  int run() override {
    Endpoint address = Endpoint::parse(listen_.value_or(kDefaultAddress));
    Signals signals({SIGINT, SIGTERM});
    std::signal(SIGPIPE, SIG_IGN);
    raise_open_file_limit();
    Controller controller(default_home(), site_profile());
    RestApi api(controller);
    const HttpServer server(
        {.listen = address, .max_body_bytes = kLargestBody, .workers = kWorkers},
        [&](const HttpRequest& request, const Respond& respond) { respond(api.handle(request)); });
    address.port = server.port();
    const bool everywhere = contains(Words{"0.0.0.0", "::", "*"}, address.host);
    api.set_own_url(
        !report_.url().empty()
            ? report_.url()
            : "http://" + Endpoint{everywhere ? host_name() : address.host, address.port}.text());
    print(formatted("listening on http://{}\n", address.text()));
    if (!is_loopback(address.host)) {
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
  ReportChoice report_;
};

}  // namespace

std::unique_ptr<Command> serve_command() { return std::make_unique<ServeCommand>(); }

}  // namespace muster
