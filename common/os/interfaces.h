#pragma once

#include <string>
#include <vector>

#include "common/text/text.h"

namespace muster {

struct InterfaceAddress {
  std::string interface;
  std::string address;  // numeric
  bool loopback = false;
};

// Of the interfaces that are up, IPv4 first, and without link-local addresses.
std::vector<InterfaceAddress> own_addresses();

// Numeric. Empty if the name does not resolve.
Strings resolve(const std::string& host);

// The interface by which this machine would send to `host`. Empty if there is no route.
std::string interface_towards(const std::string& host);

bool is_loopback(const std::string& host);

}  // namespace muster
