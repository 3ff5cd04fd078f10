#pragma once

#include <chrono>
#include <string>

#include "ring.h"

namespace muster::runtime {

// Where ranks leave their addresses for each other.
class AddressBook {
 public:
  virtual ~AddressBook() = default;
  virtual void publish(int rank, const std::string& entry) = 0;
  // Waits until that rank has published.
  virtual std::string look_up(int rank) = 0;
};

// The numeric addresses at the two ends of a connection to MASTER_ADDR. A host's own name is no
// use to its peers: it often resolves to 127.0.1.1, or to an interface that they cannot reach.
struct Route {
  std::string local;
  std::string master;
};

// A peer whose route is over loopback is on the master's host, wherever that is from here.
std::string host_to_dial(const std::string& advertised, const Route& own_route);

// For two ranks or more. Once it has returned on any rank, no rank needs the book any longer.
Ring connect_ring(int rank, int size, const Route& route, AddressBook& book,
                  std::chrono::milliseconds timeout);

}  // namespace muster::runtime
