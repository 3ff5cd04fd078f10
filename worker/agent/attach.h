// The socket on which a rank's agent takes `muster attach`. It is abstract, so it leaves no file,
// and has no permissions: each end checks the other's user.
#pragma once

#include <string>

#include "common/os/fd.h"

namespace muster {

// Empty if the address is taken.
Fd listen_for_attach(const std::string& job_id, int rank);
bool is_peer_our_user(const Fd& socket);

// Empty if no agent on this machine has that rank. Throws ErrorKind::Forbidden if it is another
// user's.
Fd connect_to_rank(const std::string& job_id, int rank);
// Passes our input to it and its output to ours, until it has answered all, or the rank ends.
void converse_with_rank(const Fd& socket);

}  // namespace muster
