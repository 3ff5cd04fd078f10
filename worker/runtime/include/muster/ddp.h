// Data-parallel training for LibTorch programs.
#pragma once

#include "muster/checkpoints.h"
#include "muster/data_parallel.h"
#include "muster/job.h"
#include "muster/sampler.h"
