#pragma once

#include "controller/service.h"
#include "controller/sweeps/sweeps.h"

namespace muster {

// The service over the directories of a home.
class HomeService : public Service {
 public:
  // Throws ErrorKind::Usage if the home is not private.
  explicit HomeService(const fs::path& home);

  Document submit(const Loaded& loaded, const SubmitOptions& options) override;
  Document get(DocumentKind kind, const std::string& reference) override;
  void each(DocumentKind kind, const std::function<void(Document)>& take) override;
  Document cancel(DocumentKind kind, const std::string& reference, bool force) override;
  Document resume(const std::string& reference, const SubmitOptions& options) override;
  Document rerun(DocumentKind kind, const std::string& reference, const Strings& assignments,
                 const SubmitOptions& options) override;
  void remove(DocumentKind kind, const std::string& id, bool with_checkpoints) override;
  LogStream logs(DocumentKind kind, const std::string& reference, const LogQuery& query) override;
  BodySource events(DocumentKind kind, const std::string& reference, bool follow) override;
  BodySource metrics(const std::string& reference) override;
  std::vector<ExcludedNode> excluded_nodes() override;
  void forget_node(const std::string& name) override;

  Controller& controller() { return controller_; }

 protected:
  Sweeps& sweeps() { return sweeps_; }
  [[nodiscard]] Loaded with_git_state(Loaded loaded, const SubmitOptions& options) const;
  // The id that `reference` stands for.
  virtual std::string resolve(DocumentKind kind, const std::string& reference);
  // Of one that a listing leaves out.
  virtual void report_damage(const std::string& text);

 private:
  [[nodiscard]] const JobStore& store_of(DocumentKind kind) const;
  Document as_submitted(DocumentKind kind, const std::string& id);
  Document read(DocumentKind kind, const std::string& id);
  LogStream job_logs(const std::string& id, const LogQuery& query);

  Controller controller_;
  Sweeps sweeps_{controller_};
};

}  // namespace muster
