#pragma once

#include "backends/backend.h"

namespace muster {

const DoctorChecks& slurm_doctor_checks();

}  // namespace muster
