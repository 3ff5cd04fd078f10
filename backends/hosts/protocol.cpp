#include "backends/hosts/protocol.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/http/signature.h"

namespace muster {
namespace {

constexpr std::size_t kMostAddresses = 32;

bool is_well_formed(const Welcome& welcome) {
  return welcome.node >= 0 && welcome.node <= kMaxRanks && welcome.port > 0 &&
         welcome.port <= 65535 && is_host_name(welcome.host) && !welcome.addresses.empty() &&
         welcome.addresses.size() <= kMostAddresses &&
         std::ranges::all_of(welcome.addresses, is_host_name);
}

}  // namespace

MUSTER_RECORD(JoinRequest, ticket, host, node_rank, terms, waited);
MUSTER_RECORD(Welcome, node, salt, host, addresses, port);
MUSTER_RECORD(HostState, seen, cancels, note, has_left);
MUSTER_RECORD(HostNews, is_dropped, report);

std::string join_key() { return "hosts/" + setting(kSecretVariable).value_or(""); }

std::string run_key(const std::string& salt) { return hmac_sha256(join_key(), "run\n" + salt); }

Terms terms_of(const JobSpec& spec) {
  return {{"--rdzv-id", hosts_of(spec).id},
          {"--nnodes", spec.fewest_nodes() == spec.nodes
                           ? std::to_string(spec.nodes)
                           : formatted("{}:{}", spec.fewest_nodes(), spec.nodes)},
          {"--nproc-per-node", std::to_string(spec.ranks_per_node)},
          {"--gpus-per-rank", spec.gpus_per_rank ? formatted("{}", *spec.gpus_per_rank) : "unset"},
          {"`gpuVisibility`", name_of(spec.gpu_visibility)},
          {"`launch`", name_of(spec.launch)},
          // The leader takes a node's ranks for dead once that node must have killed them.
          {"`failurePolicy.nodeTimeout`", format_duration(spec.failure_policy.node_timeout)}};
}

JoinRequest JoinRequest::of(const JobSpec& spec) {
  return {random_token(), host_name(), hosts_of(spec).node_rank, terms_of(spec)};
}

Duration state_interval(const JobSpec& spec) { return std::max<Duration>(100ms, spec.nodes * 5ms); }

std::variant<Welcome, NoWelcome> ask_to_join(const Endpoint& first, const JoinRequest& join) {
  HttpRequest request{"POST", "/v1/join", {}, to_json(join)};
  sign(request, join_key());
  std::string refusal = formatted("it has another {}", kSecretVariable), fix = kSecretFix;
  try {
    const HttpResponse response =
        make_beast_client({"http", first, ""}, kRendezvousTimeout)->send(request);
    if (!response.headers.contains(kOtherSecretHeader)) {
      if (!is_signed(response, request, join_key()))
        return NoWelcome{first.text() + " is another program"};
      if (response.ok()) {
        auto welcome = from_json<Welcome>(response.body);
        if (is_well_formed(welcome)) return welcome;
        return NoWelcome{first.text() + " gave an address that is none"};
      }
      const Value problem = parse_json(response.body);
      refusal = shorten(printable(problem.get("detail").text), 300);
      fix = shorten(printable(problem.get("fix").text), 300);
      if (response.status != 409) return NoWelcome{refusal, true};
    }
  } catch (const Error& error) {
    return NoWelcome{error.what()};
  }
  throw Error(ErrorKind::Conflict,
              formatted("the job at {} turned this host away: {}", first.text(), refusal), fix);
}

std::optional<HostNews> send_state(HttpClient& first, const Welcome& welcome,
                                   const HostState& state) {
  const std::string key = run_key(welcome.salt);
  HttpRequest request{"PUT", formatted("/v1/hosts/{}", welcome.node), {}, to_json(state)};
  sign(request, key);
  try {
    const HttpResponse response = first.send(request);
    if (response.ok() && is_signed(response, request, key))
      return from_json<HostNews>(response.body);
  } catch (const Error&) {
    // It is the same as silence.
  }
  return std::nullopt;
}

}  // namespace muster
