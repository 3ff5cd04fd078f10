#pragma once

#include <string>
#include <vector>

#include "jobspec/api/records.h"

namespace muster {

// What a site or a user has decided for all jobs, so that job files can stay portable.
struct Profile {
  int format = kFormat;
  std::string home;
  std::string report_to;
  Value defaults;  // fields of a spec
  BackendSections sections;

  static Type describe();
};

// Each file fills in what those before it leave unset. Throws InvalidDocument.
Profile load_profile(const std::vector<fs::path>& files, const Environment& environment);

// From $MUSTER_PROFILE, the user's configuration folder and /etc/muster, in that order.
const Profile& site_profile();

}  // namespace muster
