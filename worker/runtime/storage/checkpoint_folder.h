#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>

#include "storage/manifest.h"
#include "storage/safetensors.h"

namespace muster::runtime {

inline constexpr const char* kManifestFile = "checkpoint.json";
inline constexpr const char* kModelFile = "model.safetensors";
inline constexpr const char* kStateFile = "state.safetensors";

// A checkpoint's place, and the bytes of its files.
struct StoredCheckpoint {
  std::string path;
  std::string manifest;
  std::string model;
  std::string state;
};

// The checkpoints of one job, each a folder named for its step. A folder gets that name only once
// it is whole and on disk, so a kill at any moment leaves the newest finished one to be found.
// Its functions throw FileError or std::filesystem::filesystem_error.
class CheckpointFolder {
 public:
  // Creates it, and checks that it can be written.
  explicit CheckpointFolder(std::filesystem::path folder);

  // The newest whose checksums hold. Damaged newer ones are set aside, with a line in `notes`.
  // Nothing means that there are none at all: it is an error if all are damaged.
  [[nodiscard]] std::optional<StoredCheckpoint> read_newest(std::ostream& notes) const;

  // The place and the manifest of the newest whose manifest is whole. It changes nothing.
  [[nodiscard]] std::optional<std::pair<std::filesystem::path, Manifest>> peek() const;

  // Fills in the manifest's digests. Afterwards only the newest `keep` are left.
  void write(Manifest manifest, const Arrays& model, const Arrays& state, int keep) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace muster::runtime
