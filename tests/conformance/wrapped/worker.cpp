#include "backends/backend_worker.h"

namespace muster {
namespace {

class WrappedWorker : public BackendWorker {
 public:
  [[nodiscard]] std::optional<std::string> fix_for_missing_program() const override {
    return "check the PATH that `wrapped.wrapper` leaves";
  }
};

}  // namespace

BackendWorker& wrapped_worker() {
  static WrappedWorker worker;
  return worker;
}

}  // namespace muster
