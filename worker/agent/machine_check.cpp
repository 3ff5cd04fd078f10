#include "worker/agent/machine_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <future>

#include "common/doc/codec.h"
#include "common/os/files.h"
#include "worker/devices/gpu_health.h"

namespace muster {
namespace {

// Time for a lost SYN to be sent twice more.
constexpr timeval kTimeToConnect{.tv_sec = 4, .tv_usec = 0};

std::string why_unwritable(const fs::path& folder) {
  std::string name = folder / ".muster-check-XXXXXX";
  Fd file(mkstemp(name.data()));
  if (file) unlink(name.c_str());
  if (file && write_all(file.get(), "x") && file.close_written()) return {};
  const int error = errno;
  if (error == EDQUOT) return {};  // A quota is the user's.
  return formatted("cannot write in {}: {}", folder.string(), std::strerror(error));
}

bool can_connect(const CheckPeer& peer) {
  addrinfo hints{}, *found = nullptr;
  hints.ai_flags = AI_NUMERICHOST;
  hints.ai_socktype = SOCK_STREAM;
  if (getaddrinfo(peer.address.c_str(), std::to_string(peer.port).c_str(), &hints, &found) != 0)
    return false;
  const Fd link(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  setsockopt(link.get(), SOL_SOCKET, SO_SNDTIMEO, &kTimeToConnect, sizeof kTimeToConnect);
  // A job that is suspended and resumed interrupts it.
  const bool connected =
      connect(link.get(), found->ai_addr, found->ai_addrlen) == 0 || errno == EINTR;
  freeaddrinfo(found);
  return connected;
}

}  // namespace

MUSTER_RECORD(MachineCheck, gpus, has_amd_gpus, folders, peers);
MUSTER_RECORD(MachineFindings, machine, unreached, awaits_gpus);

void check_machine(const MachineCheck& check) {
  MachineFindings found{.awaits_gpus = !check.gpus.empty()};
  std::mutex mutex;
  const auto note = [&](const std::function<void()>& change) {
    const std::lock_guard lock(mutex);
    change();
    write_all(STDOUT_FILENO, to_json(found) + "\n");
  };
  // All at once, so that a part that hangs hides no other.
  std::vector<std::future<void>> parts;
  const auto begin = [&](auto part) { parts.push_back(std::async(std::launch::async, part)); };
  for (const auto& folder : check.folders) {
    begin([&] {
      // Programs pass over a TMPDIR that is not there.
      const bool uses_tmp = folder.first == kScratchPart && !is_folder(folder.second);
      const std::string why = why_unwritable(uses_tmp ? "/tmp" : folder.second);
      if (!why.empty()) note([&] { found.machine.errors[folder.first] = why; });
    });
  }
  for (const CheckPeer& peer : check.peers) {
    begin([&] {
      if (!can_connect(peer)) note([&] { found.unreached.push_back(peer.node); });
    });
  }
  if (check.gpus.empty()) return;
  note([] {});
  const GpuHealth health = check_gpu_health(check.has_amd_gpus ? GpuMaker::Amd : GpuMaker::Nvidia,
                                            current_environment(), check.gpus);
  note([&] {
    found.awaits_gpus = false;
    found.machine.gpus_answered = health.has_answered;
    found.machine.gpu_faults = health.faults;
    if (!health.driver_error.empty())
      found.machine.errors[kDriverPart] = "cannot use its GPUs: " + health.driver_error;
  });
}

}  // namespace muster
