#pragma once

#include "common/http/wire.h"

namespace muster {

// Plain HTTP, for requests that hold secrets. Before anything is written, it throws
// ErrorKind::Usage unless the other end is on this machine and belongs to this user or to root.
// MUSTER_SERVER_USER names one more user, and MUSTER_ALLOW_PLAIN_HTTP=1 allows other machines.
std::unique_ptr<Wire> make_private_wire(int socket);

}  // namespace muster
