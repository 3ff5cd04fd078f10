#include "worker/diagnosis/symptoms.h"

#include "common/text/text.h"

namespace muster {
namespace {

bool is_from_distributed(std::string_view text) {
  return contains(text, "gloo") || contains(text, "DistNetworkError") ||
         contains(text, "DistStoreError") || contains(text, "store->get");
}

}  // namespace

bool tells_of_lost_peer(std::string_view text) {
  if (contains(text, "Connection closed by peer") || contains(text, "remote process exited") ||
      contains(text, "communicator was aborted after a previous error") ||
      contains(lowercase(text), "failed to recv, got 0 bytes")) {
    return true;
  }
  // These are as likely from a download, unless gloo or the store says them.
  return (contains(text, "Connection reset by peer") || contains(text, "Broken pipe")) &&
         is_from_distributed(text);
}

bool tells_of_watchdog(std::string_view text) {
  return contains(text, "Watchdog caught collective operation timeout") ||
         contains(text, "timeout watchdog detected operation timeout") ||
         contains(text, "timeout - collective operation timed out") ||
         contains(text, "ProcessGroupNCCL's watchdog got stuck");
}

bool tells_of_timeout(std::string_view text) {
  const std::string lower = lowercase(text);
  return tells_of_watchdog(text) || contains(text, "NCCL operation timed out") ||
         contains(text, "Work timed out during finalize") || contains(text, "NCCL timeout in") ||
         contains(text, "failed to pass monitoredBarrier") ||
         contains(text, "successfully reached monitoredBarrier") ||
         contains(text, "Application timeout caused pair closure") ||
         contains(text, "RuntimeError: Socket Timeout") || contains(text, "Operation timed out!") ||
         contains(text, "muster::CollectiveTimeout") ||
         contains(text, "timed out waiting for rank") ||
         (is_from_distributed(text) &&
          (contains(lower, "timed out") || contains(lower, "timeout")));
}

bool tells_of_wrong_size(std::string_view text) {
  return contains(text, "op.preamble.length <= op.nbytes") ||
         contains(text, "Received data size doesn't match expected size");
}

bool tells_of_mismatch(std::string_view text) { return contains(text, "Collective mismatch: "); }

bool tells_of_being_stopped(std::string_view exception) {
  return contains(exception, "killed by signal: Terminated") ||
         contains(exception, "SignalException") || contains(exception, "SIGTERMException") ||
         exception.starts_with("KeyboardInterrupt");
}

bool tells_of_another(std::string_view text) {
  return tells_of_lost_peer(text) || tells_of_timeout(text) || tells_of_wrong_size(text) ||
         tells_of_mismatch(text) || tells_of_being_stopped(text);
}

}  // namespace muster
