#pragma once

#include "controller/home/controller.h"

namespace muster {

// The sweeps of one home. As a job has a leader, each has a driver: a process of its own on this
// machine, or the batch script of its allocation. Methods may be called from several threads, and
// take exact ids.
class Sweeps {
 public:
  explicit Sweeps(Controller& controller)
      : controller_(controller), store_(controller.store().home(), "sweep") {}

  [[nodiscard]] const JobStore& store() const { return store_; }

  // What goes to the backend: the allocation's script, or else the first trial.
  [[nodiscard]] std::string render(Sweep sweep, const std::string& id) const;
  Sweep submit(const LoadedSweep& loaded, const SubmitOptions& options);
  // The sweep that the idempotency key has started, or else a new one. Throws KeyIsTaken. Two calls
  // with one key must not overlap.
  Sweep submit_once(const LoadedSweep& loaded, const SubmitOptions& options);
  // Its secrets are masked. One whose driver has gone is Suspended.
  Sweep get(const std::string& id);
  // Returns before the sweep has ended.
  Sweep cancel(const std::string& id, bool force);
  // Starts a driver if it is Suspended. Only `environment` and `foreground` are read.
  Sweep resume(const std::string& id, const SubmitOptions& options);
  // With its trials. Throws ErrorKind::Conflict unless it has ended.
  void remove(const std::string& id, bool with_checkpoints);

 private:
  [[nodiscard]] std::string script_for(const Sweep& sweep, const std::string& id) const;
  void start_driver(const JobRecord& record, const SubmitOptions& options, const Fd& starting);
  Observation observe(const JobDirectory& directory, const JobRecord& record);
  SweepStatus current_status(const JobDirectory& directory, const JobRecord& record);

  Controller& controller_;
  JobStore store_;
};

}  // namespace muster
