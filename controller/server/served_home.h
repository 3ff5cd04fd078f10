#pragma once

#include <array>

#include "controller/home/home_service.h"
#include "controller/server/job_documents.h"
#include "controller/server/job_index.h"

namespace muster {

// A home's service as a server has it: with an index, with the documents of jobs that have ended
// in memory, and with submissions that can be repeated.
class ServedHome : public HomeService {
 public:
  // It resumes the sweeps that a server had started and that have lost their drivers.
  explicit ServedHome(const fs::path& home);

  // Where the leaders of the jobs that it starts should report.
  void set_own_url(std::string url);
  JobIndex& index() { return index_; }

  // Throws KeyIsTaken.
  Document submit(const Loaded& loaded, const SubmitOptions& options) override;
  std::string get_json(DocumentKind kind, const std::string& reference) override;
  Page page(DocumentKind kind, const ListQuery& query) override;

 private:
  std::string resolve(DocumentKind kind, const std::string& reference) override;
  // Asking for it by its id says what is wrong.
  void report_damage(const std::string& /*text*/) override {}

  JobIndex index_{controller()};
  JobDocuments documents_{controller()};
  std::array<std::mutex, 16> keyed_submissions_;  // by a hash of the key
  std::mutex url_mutex_;
  std::string own_url_;
};

}  // namespace muster
