#pragma once

#include <string>

#include "base/descriptor.h"

// A name is a path, or an abstract name after an `@`. Nothing here blocks or raises SIGPIPE, and a
// descriptor is empty on failure.
namespace muster::runtime {

Descriptor listen_at(const std::string& name);
Descriptor connect_to(const std::string& name);

// Anyone can reach an abstract socket.
bool is_of_this_user(const Descriptor& socket);

// With one line end as the data.
bool send_descriptor(const Descriptor& socket, const Descriptor& file);
Descriptor receive_descriptor(const Descriptor& socket);

}  // namespace muster::runtime
