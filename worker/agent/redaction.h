#pragma once

#include "common/text/redactor.h"
#include "worker/protocol/messages.h"

namespace muster {

// Takes secrets out of every text that a rank or its source has put into the report.
void redact(const Redactor& redactor, NodeReport& report);

}  // namespace muster
