#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace muster::runtime {

// A thread that takes no signals, so that the program's own handlers run where it expects them.
template <class Body>
std::thread start_quiet_thread(const char* name, Body body) {
  struct Mask {
    Mask() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const mask;
  return std::thread([name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace muster::runtime
