#pragma once

#include "controller/home/controller.h"

namespace muster {

struct Machine {
  int cpus = 1;
  int gpus = 0;
  std::int64_t memory = 0;

  static Machine this_one(const Environment& environment);
};

// How many of a local sweep's trials run at once.
int room_on(const Machine& machine, const SweepSpec& spec);

// Where a driver's trials go: on this machine, on slots of its allocation, or to a backend that
// finds room for each itself.
class Placement {
 public:
  // `lifeline` is passed on to local trials, and may be -1.
  Placement(Backend& backend, const SweepSpec& spec, Environment environment, int lifeline);

  [[nodiscard]] int room() const { return room_; }
  // Takes a slot for the trial, unless it has one.
  SubmitOptions options_for(const Trial& trial);
  // Frees the slots of those that have ended.
  void release(const std::vector<Trial>& trials);

 private:
  SubmitOptions options_;
  int room_ = 1;
  std::vector<Slot> slots_;
  std::vector<int> occupants_;  // trials' numbers; 0 where it is free
};

}  // namespace muster
