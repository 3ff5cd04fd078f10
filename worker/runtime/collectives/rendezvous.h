#pragma once

#include <chrono>
#include <string>

#include "collectives/communicator.h"
#include "collectives/host.h"

namespace muster::runtime {

// Where ranks leave their addresses for each other. Page `size` is rank 0's list of them all.
class AddressBook {
 public:
  virtual ~AddressBook() = default;
  virtual void publish(int page, const std::string& entry) = 0;
  // Waits until it is there.
  virtual std::string look_up(int page) = 0;
};

// The numeric addresses at the two ends of a connection to MASTER_ADDR. A host's own name is no
// use to its peers: it often resolves to 127.0.1.1, or to an interface that they cannot reach.
struct Route {
  std::string local;
  std::string master;
};

// A peer whose route is over loopback is on the master's host, wherever that is from here.
std::string host_to_dial(const std::string& advertised, const Route& own_route);

struct Newcomer {
  int rank;
  int size;
  Route route;
  Host host;
  std::chrono::milliseconds timeout;
};

// For two ranks or more. Once it has returned on any rank, no rank needs the book any longer.
Communicator connect_ranks(const Newcomer& self, AddressBook& book);

}  // namespace muster::runtime
