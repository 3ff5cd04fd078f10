// What a job that runs in an image takes along from its submitter's disk, and how a node sets it
// out. shipment_packing.h is the submitter's half.
#pragma once

#include "common/os/files.h"
#include "jobspec/api/spec.h"

namespace muster {

// In the archive, beside the copy of `workingDir`.
constexpr const char* kShipmentFile = "shipment.json";
constexpr const char* kConfigFormFile = "config-form";

struct Shipment {
  // The job did not ask for a copy, so an image that has this file runs its own code.
  std::string unless_image_has = {};
  // Where `configFile` goes, from the top of the archive. Empty if the job has none.
  std::string config_place = {};
  bool config_is_json = false;
  // By key, the text that stands in the form for each value that only the job or trial knows.
  std::map<std::string, std::string> config_blanks = {};

  static Type describe();
};

// Unpacks the archive into `dir`, and points `spec` at its files. Returns what the user should be
// told, if anything.
std::string set_out_shipment(std::string_view archive, const fs::path& dir, const std::string& id,
                             JobSpec& spec);

}  // namespace muster
