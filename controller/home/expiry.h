// `ttlSecondsAfterFinished` in a home. Nothing of a job outlives it, so its deletion is left to the
// next controller. The home lists the jobs that wait for one, which spares it a look at all others.
#pragma once

#include "controller/home/controller.h"

namespace muster {

void note_expiring(const JobStore& store, const std::string& id);

// Deletes those whose time has come. One that holds results is kept for good, and has an event that
// says so. It throws nothing.
void delete_expired(Controller& controller, Timestamp time);

}  // namespace muster
