#pragma once

// Chooses the files of a job's copy, for a snapshot and for ssh alike.

#include "jobspec/remote_protocol.h"

namespace muster {

struct Packed {
  PackedFile file;  // without a key, unless it is a link
  fs::path source;
};

enum class Destination {
  // What is left out, and `ssh.include`, are linked to.
  ThisMachine,
  // What is left out is absent, and `ssh.include` is copied.
  AnotherMachine,
  // A copy here that will be shipped from: what is left out is absent, and the rest as the first.
  Waypoint,
};

// `state` is muster's own folder, which is never copied. Throws Fault::Usage beyond `copyLimit`.
std::vector<Packed> pack(const JobSpec& spec, Destination destination, const fs::path& state);

void copy_packed(const std::vector<Packed>& files, const fs::path& root);

}  // namespace muster
