#include "controller/operator/election.h"

#include "common/crypto.h"
#include "controller/operator/informer.h"

namespace muster {
namespace {

constexpr int kLeaseSeconds = 15;
constexpr Duration kRenewDeadline = 10s;
constexpr Duration kCallTimeout = 5s;

// A Lease's times must have six decimals.
std::string micro_time() { return replace_all(format_timestamp(wall_clock()), "Z", "000Z"); }

}  // namespace

Election::Election(ClusterAccess access, std::string name)
    : api_(std::move(access), kCallTimeout),
      name_(std::move(name)),
      identity_(host_name() + "_" + random_name(8)) {}

bool Election::is_free(const Value& lease) {
  const std::string& version = lease.get("metadata").get("resourceVersion").text;
  if (std::exchange(seen_version_, version) != version) seen_at_ = now();
  const std::string& holder = lease.get("spec").get("holderIdentity").text;
  const auto seconds =
      parse_integer(lease.get("spec").get("leaseDurationSeconds").text).value_or(kLeaseSeconds);
  return holder.empty() || holder == identity_ || now() >= seen_at_ + std::chrono::seconds(seconds);
}

void Election::claim(Value& lease, const std::string& holder) const {
  Value& spec = lease["spec"];
  if (holder == identity_ && spec.get("holderIdentity").text != identity_) {
    spec["acquireTime"] = micro_time();
    spec["leaseTransitions"] = parse_integer(spec.get("leaseTransitions").text).value_or(-1) + 1;
  }
  spec["holderIdentity"] = holder;
  spec["leaseDurationSeconds"] = kLeaseSeconds;
  spec["renewTime"] = micro_time();
}

void Election::attempt() {
  const std::string& name_space = api_.access().name_space;
  const Instant began = now();
  try {
    if (auto lease = api_.get(kLeases.path(name_space, name_))) {
      if (!is_free(*lease)) return leads_until_.store({});
      claim(*lease, identity_);
      api_.replace(kLeases.path(name_space, name_), *lease);
    } else {
      Value fresh = Value::map({{"metadata", Value::map({{"name", name_}})}});
      claim(fresh, identity_);
      if (!api_.create(kLeases.path(name_space), fresh)) return;
    }
    leads_until_ = began + kRenewDeadline;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Conflict)
      log_line(formatted("lease {}: {}", name_, error.what()));
  }
}

void Election::resign() {
  leads_until_.store({});
  const std::string path = kLeases.path(api_.access().name_space, name_);
  try {
    auto lease = api_.get(path);
    if (!lease || lease->get("spec").get("holderIdentity").text != identity_) return;
    claim(*lease, "");
    api_.replace(path, *lease);
  } catch (const Error& error) {
    log_line(formatted("lease {}: {}", name_, error.what()));
  }
}

}  // namespace muster
