#include "worker/protocol/node_check.h"

namespace muster {

MUSTER_RECORD(CheckPeer, node, address, port);
MUSTER_RECORD(PairOrder, address, port, rank, gpus);
MUSTER_RECORD(CheckOrder, round, machine, peers, pair);
MUSTER_RECORD(MachineState, gpu_faults, errors, gpus_answered);
MUSTER_RECORD(PairResult, skipped, error, seconds);
MUSTER_RECORD(CheckReport, addresses, port, pair_port, gpus, has_amd_gpus, without_folder, machine,
              round, unreached, pair);

}  // namespace muster
