#pragma once

#include <array>
#include <mutex>
#include <unordered_map>

#include "controller/home/controller.h"
#include "store/file_stamp.h"

namespace muster {

// Jobs in JSON. That of a job that has ended is remembered for as long as its files stay as they
// were. For any number of threads.
class JobDocuments {
 public:
  explicit JobDocuments(Controller& controller) : controller_(controller) {}

  // By its exact id.
  std::string get(const std::string& id);

 private:
  struct Sources {
    std::array<std::string, 4> paths;
    std::array<FileStamp, 4> stamps;
  };
  struct Remembered {
    Sources sources;
    std::string document;
  };

  Controller& controller_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Remembered>> ended_;
  std::size_t bytes_ = 0;
};

}  // namespace muster
