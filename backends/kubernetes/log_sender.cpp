#include "backends/kubernetes/log_sender.h"

#include "common/crypto.h"
#include "common/doc/codec.h"
#include "common/http/client.h"
#include "common/http/signature.h"
#include "jobspec/api/log_parts.h"

namespace muster {
namespace {

// The pod holds its GPUs meanwhile, and the next launch waits for it.
constexpr Duration kTimeToSendLog = 3s;

std::string stored_log(int launch, int node) {
  return formatted("logs/launch-{}-node-{}.log", launch, node);
}

// Returns false if there is none.
bool take_from_claim(const fs::path& file, std::size_t limit, KeptLog& log) {
  const std::vector<int> parts = later_log_parts(file.parent_path())[file.filename()];
  const fs::path last = log_part(file, parts.empty() ? 0 : parts.back());
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(last, missing);
  if (missing) return false;
  const std::size_t wanted = std::min<std::uintmax_t>(size, kMostKeptText + 1);
  log.is_cut = !parts.empty();
  log.hold(read_file_at(last, size - wanted, wanted), limit);
  return true;
}

}  // namespace

KeptLog LogSender::log_of(int launch) const {
  return {.launch = launch,
          .node = node,
          .path_on_claim = storage ? plan.id + "/" + stored_log(launch, node) : ""};
}

bool LogSender::send(KeptLog log) const {
  if (plan.controller.empty()) return false;
  log.gzip = encode_base64(encrypt(token, decode_base64(log.gzip)));
  HttpRequest request{"PUT",
                      formatted("/v1/jobs/{}/kept-log", plan.id),
                      {{"content-type", "application/json"}},
                      to_json(log)};
  sign(request, token);
  for (const Instant deadline = now() + kTimeToSendLog; now() < deadline; sleep_for(200ms)) {
    try {
      // On a new connection, the Service may choose the replica that acts.
      const auto client = make_beast_client(Url::parse(plan.controller), kTimeToSendLog);
      if (const int status = client->send(request).status; status < 500) return status == 201;
    } catch (const Error&) {
      // The operator may be starting again.
    }
  }
  return false;
}

void LogSender::send_earlier_than(int launch) const {
  if (!storage) return;
  try {
    for (int earlier = launch - 1; earlier > 0; --earlier) {
      KeptLog log = log_of(earlier);
      // A pod that sent its own had seen to those before it.
      if (take_from_claim(fs::path(*storage) / stored_log(earlier, node), limit, log) &&
          !send(std::move(log)))
        return;
    }
  } catch (const Error&) {
    // A log that cannot be read must not cost the launch.
  }
}

}  // namespace muster
