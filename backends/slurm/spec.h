#pragma once

#include <optional>
#include <string>

#include "jobspec/api/spec.h"

namespace muster {

enum class CpuBind { None, Ranks };
enum class WarningSignal { Term, Usr1, Usr2, Int };
enum class ContainerRuntime { Apptainer, Singularity, Pyxis };
const Strings& names_of(CpuBind);
const Strings& names_of(WarningSignal);
const Strings& names_of(ContainerRuntime);
int number_of(WarningSignal signal);

struct SlurmMail {
  std::string user;
  Strings types;

  static Type describe();
};

struct SlurmContainer {
  ContainerRuntime runtime = ContainerRuntime::Apptainer;
  std::string image;
  Strings mounts;
  Strings options;

  static Type describe();
};

struct SlurmRenewal {
  Duration warning = 5min;
  WarningSignal signal = WarningSignal::Term;
  int max_launches = 50;

  static Type describe();
};

struct SlurmSpec {
  std::string partition;
  std::string account;
  std::string qos;
  std::string constraint;
  std::string gpu_type;
  std::string exclude;
  std::string dependency;
  std::optional<SlurmMail> mail;
  CpuBind cpu_bind = CpuBind::None;
  Strings options;
  bool rank_env = false;
  std::optional<SlurmContainer> container;
  std::optional<SlurmRenewal> requeue_at_time_limit;

  static Type describe();
};

// An item of `options`: "--gres=gpu:1" and "--gres gpu:1" are {"--gres", "gpu:1"}.
struct SbatchOption {
  std::string name;
  std::optional<std::string> value = {};

  static SbatchOption parse(std::string_view text);
};

inline const SlurmSpec& slurm_of(const JobSpec& spec) { return spec.sections.get<SlurmSpec>(); }

Problems validate_slurm(const JobSpec& spec);

}  // namespace muster
