#include "worker/leader/status_file.h"

#include <algorithm>

#include "common/command_line.h"
#include "jobspec/api/summary.h"

namespace muster {
namespace {

// One for each WriteKind.
constexpr int kReservedStatuses = 3;

}  // namespace

void StatusFile::store(const Draft& draft) {
  if (!reserve_) reserve_.emplace(directory_.reserve(), kReservedStatuses, status_bytes_);
  try {
    replace_file(directory_.report(), draft.text + "\n",
                 draft.kind == WriteKind::Progress ? Sync::No : Sync::Yes);
    set_error({});
  } catch (const Error& error) {
    if (set_error(error.what()).empty()) print_error("muster-agent: " + explain(error) + "\n");
    store_in_reserve(draft);
  }
  if (draft.kind == WriteKind::Outcome) reserve_.reset();
}

std::string StatusFile::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

std::string StatusFile::set_error(std::string error) {
  const std::lock_guard lock(mutex_);
  return std::exchange(error_, std::move(error));
}

// Of a running job's statuses, only the one that warns of the disk is worth it.
void StatusFile::store_in_reserve(const Draft& draft) {
  const auto& [report, whole, kind] = draft;
  const auto is_of_disk = [](const Verdict& it) { return it.reason == Reason::DiskFull; };
  if (reserve_->files_left() <= static_cast<std::size_t>(kind) ||
      (kind == WriteKind::Progress && std::ranges::none_of(report.status.warnings, is_of_disk)))
    return;
  const std::string text =
      whole.size() < reserve_->bytes_each() ? whole : termination_message(report);
  if (reserve_->spend_on(directory_.report(), text + "\n") || kind != WriteKind::Outcome) return;
  // A file system that copies on write needs free room even to overwrite.
  reserve_->release();
  try {
    replace_file(directory_.report(), termination_message(report) + "\n", Sync::Yes);
  } catch (const Error&) {
    // A controller will find the leader gone, and say so.
  }
}

}  // namespace muster
