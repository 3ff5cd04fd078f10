// What hosts say at the first host's endpoint. Their agents then speak to the leader as any do, on
// another port.
//
//   POST /v1/join       a JoinRequest, signed with the users' secret; answered with a Welcome
//   PUT /v1/hosts/{n}   a HostState, signed with the run's key; answered with HostNews
#pragma once

#include <variant>

#include "backends/hosts/spec.h"
#include "common/http/client.h"
#include "worker/protocol/messages.h"

namespace muster {

constexpr const char* kSecretVariable = "MUSTER_RDZV_SECRET";
// On the answer to a request whose signature is wrong, which cannot be signed in turn.
constexpr const char* kOtherSecretHeader = "muster-other-secret";
constexpr const char* kSecretFix = "set MUSTER_RDZV_SECRET to the same value on every host";
constexpr Duration kRendezvousTimeout = 3s;
// Of a loop that asks once in each turn. What takes longer was a pause.
constexpr Duration kLongestHostTurn = 2 * kRendezvousTimeout;

// Without a secret, anyone can make these two.
std::string join_key();
std::string run_key(const std::string& salt);

// What must be the same on all hosts, by the flag or the field that sets it.
using Terms = std::map<std::string, std::string>;
Terms terms_of(const JobSpec& spec);

struct JoinRequest {
  std::string ticket;  // random, so that a request can be repeated
  std::string host;
  std::optional<int> node_rank = {};
  Terms terms = {};
  Duration waited = 0s;  // since it was first told to wait

  static JoinRequest of(const JobSpec& spec);
  static Type describe();
};

struct Welcome {
  int node = 0;
  std::string salt;  // of the run's key
  std::string host;
  Strings addresses;  // of the leader, best first
  int port = 0;

  static Type describe();
};

struct HostState {
  std::int64_t seen = 0;              // the sequence of the newest report that it has
  std::optional<bool> cancels = {};   // the whole job; true if with no grace period
  std::optional<NodeNote> note = {};  // its agent and its ranks are dead
  bool has_left = false;              // it will not ask again

  static Type describe();
};

struct HostNews {
  bool is_dropped = false;  // the job goes on without this host
  std::optional<LaunchReport> report = {};

  static Type describe();
};

// How long a host goes without sending its state.
Duration state_interval(const JobSpec& spec);

// Not yet: the request may be repeated.
struct NoWelcome {
  std::string why;
  bool is_answer = false;  // from a first host, and not for want of one
};

// Throws ErrorKind::Conflict if the first host will never take this one.
std::variant<Welcome, NoWelcome> ask_to_join(const Endpoint& first, const JoinRequest& join);

// Nothing if the first host does not answer.
std::optional<HostNews> send_state(HttpClient& first, const Welcome& welcome,
                                   const HostState& state);

}  // namespace muster
