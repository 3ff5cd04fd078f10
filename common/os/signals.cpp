#include "common/os/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"

namespace muster {

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  fd_ = Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd_) throw system_error("watch for signals");
}

std::vector<int> Signals::take() {
  std::vector<int> numbers;
  for (signalfd_siginfo info{}; read(fd_.get(), &info, sizeof info) == sizeof info;) {
    numbers.push_back(static_cast<int>(info.ssi_signo));
  }
  return numbers;
}

bool is_pending(int signal) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

}  // namespace muster
