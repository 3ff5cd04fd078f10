#include "store/cancel_request.h"

#include <unistd.h>

#include <cerrno>

#include "common/os/folder_sync.h"

namespace muster {
namespace {

fs::path prepared(const JobDirectory& directory, bool force) {
  return directory.path() / (force ? ".cancel-at-once" : ".cancel");
}

}  // namespace

void prepare_cancel_requests(const JobDirectory& directory) {
  for (const bool force : {false, true})
    write_record(prepared(directory, force), CancelRequest{.force = force});
}

void request_cancel(const JobDirectory& directory, bool force) {
  const fs::path draft = prepared(directory, force), target = directory.cancel_request();
  const auto is_asked = [&] {
    const auto request = read_if_valid<CancelRequest>(target);
    return request && (request->force || !force);
  };
  if (!is_asked()) {
    try {
      append_event(
          directory.events(),
          Event::normal("CancelRequested", force ? "Asked to stop at once." : "Asked to stop.",
                        wall_clock()));
    } catch (const Error&) {
      // The request matters more than the note of it.
    }
    try {
      write_record(draft, CancelRequest{.force = force}, Sync::Yes);
    } catch (const Error&) {
      if (!read_if_valid<CancelRequest>(draft)) throw;
      touch(draft);
    }
    // Unlike a rename, a link does not replace what another controller has just asked.
    const bool linked = !force && link(draft.c_str(), target.c_str()) == 0;
    if (!linked && !is_asked() && rename(draft.c_str(), target.c_str()) != 0) {
      const Error failure = system_error("write " + target.string());
      if (!is_asked()) throw Error(failure);
    }
  }
  sync_folder(directory.path());
}

}  // namespace muster
