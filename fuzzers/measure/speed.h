#pragma once

#include <vector>
#include "fuzzers/generate/generate.h"
#include "fuzzers/measure/table.h"

namespace stridefuzz::fuzzers::bench {

/// What the generators make for that target, less what is invalid.
std::vector<Case> valid_cases(const oracle::TargetOptions& target, std::size_t count);

// engine_speed.cpp
void measure_check();
void measure_scaling();

// campaign_speed.cpp
void measure_fuzzing();
void measure_inductor();
void measure_jobs();
void measure_causes();
void measure_worker();

}  // namespace stridefuzz::fuzzers::bench
