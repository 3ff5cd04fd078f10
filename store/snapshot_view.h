// What is too large for a snapshot to copy, it links to in a view of the original folder. The view
// is a mount that only the job's processes have, and not even root writes through it. It is an
// overlay where the file system allows one, and is otherwise read-only.
#pragma once

#include "common/os/files.h"

namespace muster {

// Where the view of the job's or the sweep's snapshot is. To all others, it is a folder of what was
// written through the overlay.
inline fs::path view_in(const fs::path& dir) { return dir / "view"; }

enum class ViewKind { None, ReadOnly, Overlay };

// Has the snapshot in `dir` show `original`. Returns what this user can mount here.
ViewKind set_up_view(const fs::path& dir, const fs::path& original);
// Has a trial use the view of the sweep in `sweep_dir`, if that has one.
void share_view(const fs::path& sweep_dir, const fs::path& job_dir);
// Mounts the job's view, if it has one, for this process and its children. Call it before any
// thread is started.
void enter_view(const fs::path& job_dir);

}  // namespace muster
