#include "worker/agent/examination.h"

#include <netdb.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "common/os/interfaces.h"
#include "common/os/network.h"
#include "worker/devices/gpu_lease.h"

namespace muster {
namespace {

// NCCL takes about 33 MB for each communicator, and a DataLoader several batches for each worker.
constexpr std::uint64_t kLeastShm = 256 << 20;
// A resolver that gets no answer tries again after 5 s.
constexpr Duration kSlowLookup = 3s;

Finding check_gpus() {
  const Environment environment = current_environment();
  const GpuPool pool = find_gpus(environment, Identify::Yes);
  if (pool.gpus.empty()) {
    if (pool.fault.empty())
      return {"GPUs", Health::Ok, formatted("none ({}); ranks use the CPU", pool.origin)};
    return {"GPUs", Health::Failed, pool.fault,
            formatted("load or reinstall the {} driver; after an upgrade of it, reboot",
                      pool.maker == GpuMaker::Amd ? "amdgpu" : "NVIDIA")};
  }
  auto holders = gpu_users(environment);
  Strings held;
  for (const Gpu& gpu : pool.gpus) {
    Strings& names = holders[gpu.uuid];
    if (const auto job = lease_holder(gpu, environment); job && job != setting("MUSTER_JOB"))
      names.insert(names.begin(), "job " + *job);
    if (!names.empty())
      held.push_back(formatted("GPU {} is held by {}", gpu.id, join(names, ", ")));
  }
  const std::string all = formatted("{} ({})", counted(std::ssize(pool.gpus), "GPU"), pool.origin);
  if (held.empty()) return {"GPUs", Health::Ok, all + ", all idle"};
  return {"GPUs", Health::Warning, all + "; " + join(held, "; "),
          "`muster cancel` ends a job and `kill` a program; or set `gpusPerRank`, and a job takes "
          "idle GPUs first"};
}

Finding check_shm() {
  constexpr const char* kFix =
      "delete what ended programs left there, or enlarge it: `mount -o remount,size=8G /dev/shm`, "
      "or docker's --shm-size=8g";
  struct statvfs about {};
  if (statvfs("/dev/shm", &about) != 0 || access("/dev/shm", W_OK) != 0) {
    return {"/dev/shm", Health::Failed, "it is missing, or cannot be written",
            "mount a tmpfs there with mode 1777"};
  }
  const std::uint64_t free = about.f_bavail * about.f_frsize;
  const std::string size = formatted("{} MiB", about.f_blocks * about.f_frsize >> 20);
  // A tmpfs with no limit has no blocks.
  if (about.f_blocks == 0 || free >= kLeastShm)
    return {"/dev/shm", Health::Ok, about.f_blocks == 0 ? "no limit" : size + ", with room"};
  return {
      "/dev/shm", Health::Failed,
      formatted("{} MiB free of {}, too little for NCCL and DataLoader workers", free >> 20, size),
      kFix};
}

// As PyTorch's store does for each rank that connects.
void look_up_in_reverse(const std::string& address) {
  addrinfo hints{}, *found = nullptr;
  hints.ai_flags = AI_NUMERICHOST;
  if (getaddrinfo(address.c_str(), nullptr, &hints, &found) != 0) return;
  std::string name(NI_MAXHOST, '\0');
  getnameinfo(found->ai_addr, found->ai_addrlen, name.data(), NI_MAXHOST, nullptr, 0, 0);
  freeaddrinfo(found);
}

Finding check_names() {
  const std::string master = setting("MASTER_ADDR").value_or("localhost"), own = host_name();
  const Instant started = now();
  const Strings addresses = resolve(master);
  if (addresses.empty()) {
    return {"names", Health::Failed, formatted("the master's name, {}, does not resolve", master),
            "add it to DNS or to /etc/hosts"};
  }
  look_up_in_reverse(addresses[0]);
  if (resolve(own).empty()) {
    return {"names", Health::Warning, formatted("this node's own name, {}, does not resolve", own),
            formatted("add `127.0.1.1 {}` to /etc/hosts, or its address on a cluster", own)};
  }
  if (now() - started >= kSlowLookup) {
    return {"names", Health::Warning,
            formatted("looking up {} and {} took {}, which PyTorch spends at each start", master,
                      own, approximate(now() - started)),
            "list them in /etc/hosts, or mend the name servers in /etc/resolv.conf"};
  }
  return {"names", Health::Ok,
          formatted("the master, {}, and the node's own name resolve", master)};
}

}  // namespace

std::vector<Finding> examine_node() {
  std::vector<Finding> findings{check_gpus(), check_shm(), check_names()};
  for (Finding& finding : findings) finding.nodes = {host_name()};
  return findings;
}

}  // namespace muster
