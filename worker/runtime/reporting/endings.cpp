#include "reporting/endings.h"

#include <cxxabi.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <typeinfo>

namespace muster::runtime {
namespace {

std::atomic<ProbeReporter*> watched;
std::atomic<pid_t> watched_process;
std::terminate_handler earlier_handler;
std::atomic<bool> sigterm_came;

// A forked child has a copy, and must not speak for its parent.
ProbeReporter* own_reporter() { return getpid() == watched_process ? watched.load() : nullptr; }

void on_terminate() {
  const std::exception_ptr error = std::current_exception();
  if (ProbeReporter* reporter = own_reporter(); reporter != nullptr && error)
    reporter->raise(describe(error));
  if (earlier_handler != nullptr) earlier_handler();
  std::abort();
}

void on_exit_call(int code, void* /*unused*/) {
  if (ProbeReporter* reporter = own_reporter()) reporter->end(code);
}

std::string name_of(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : type.name();
}

}  // namespace

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return name_of(typeid(known)) + ": " + known.what();
  } catch (...) {
    return "an exception of type " + name_of(*abi::__cxa_current_exception_type());
  }
}

ExitWatch::ExitWatch(ProbeReporter& reporter) : reporter_(&reporter) {
  [[maybe_unused]] static const bool is_installed = [] {
    earlier_handler = std::set_terminate(on_terminate);
    return on_exit(on_exit_call, nullptr) == 0;
  }();
  watched_process = getpid();
  watched = reporter_;
}

ExitWatch::~ExitWatch() { watched.compare_exchange_strong(reporter_, nullptr); }

bool has_had_sigterm() {
  [[maybe_unused]] static const bool is_installed = [] {
    struct sigaction action {};
    action.sa_handler = [](int) { sigterm_came = true; };
    action.sa_flags = SA_RESTART;
    return sigaction(SIGTERM, &action, nullptr) == 0;
  }();
  return sigterm_came;
}

}  // namespace muster::runtime
