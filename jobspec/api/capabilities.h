#pragma once

namespace muster {

// What code outside a backend's folder may know of it. Exactly one of `shares_files`, `ships_files`
// and `uses_images` holds.
struct Capabilities {
  // Every node is a process of the submitter's machine.
  bool runs_here = false;
  // The nodes see the submitter's files, muster's programs and the job's directory at their paths.
  bool shares_files = false;
  // The code is copied to a host, which has the job's checkpoints and a directory of its own for
  // it. Each look at the job mirrors that directory here.
  bool ships_files = false;
  // The job runs in an image, with what is shipped into it. Paths and variables are the
  // container's, and unknown until it runs.
  bool uses_images = false;
  // A home keeps the job. Otherwise the cluster does: the leader reports to an operator, and the
  // logs are what the nodes print.
  bool has_job_directory = true;
  // A scheduler grants nodes that several jobs can then share, as a sweep's trials do.
  bool has_allocations = false;
  // Each node submits the job for itself, and they find each other. The submitter's machine is one
  // of them, and its paths hold for that one alone.
  bool joins_peers = false;
  int most_trials = 10'000;
};

}  // namespace muster
