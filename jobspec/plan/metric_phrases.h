#pragma once

// Finding metrics that are printed in words, or as a dictionary. Settings look the same, so only
// the name tells them apart.

#include <map>

#include "jobspec/plan/printed_number.h"

namespace muster {

// val_loss, loss/train and acc@1 do. loss_scale and target_acc do not.
bool names_a_result(std::string_view name);

// "Val Loss: 0.31" and "val loss 0.31" give val_loss. A dictionary of numbers that has such a name
// gives all of them.
std::map<std::string, Reading> phrases_in(std::string_view line);

// As "Config: lr=0.1", a launcher's log, and one argument of a call that is printed on many lines.
bool lists_settings(std::string_view line);

}  // namespace muster
