// What PyTorch's errors say about where their cause is.
#pragma once

#include <string_view>

namespace muster {

bool tells_of_lost_peer(std::string_view text);
// What NCCL's watchdog says of a collective that has not ended in time.
bool tells_of_watchdog(std::string_view text);
// PyTorch's own, of a collective or of init_process_group.
bool tells_of_timeout(std::string_view text);
// gloo got another number of bytes than it expected.
bool tells_of_wrong_size(std::string_view text);
// muster::ddp has compared the calls itself.
bool tells_of_mismatch(std::string_view text);
// What a process raises because it was sent SIGTERM.
bool tells_of_being_stopped(std::string_view exception);
// Any of these: the cause is in another rank, or between them.
bool tells_of_another(std::string_view text);

}  // namespace muster
