#pragma once

#include "backends/backend.h"

namespace muster {

const DoctorChecks& kubernetes_doctor_checks();

}  // namespace muster
