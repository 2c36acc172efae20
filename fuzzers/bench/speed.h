#pragma once

#include <fmt/format.h>
#include <string_view>
#include <vector>
#include "fuzzers/generate/generate.h"

namespace stridefuzz::fuzzers::bench {

/// One line of the table: a figure beside its baseline, and their ratio.
inline void print_row(std::string_view figure, double value, double baseline, std::string_view unit,
                      std::string_view target) {
  fmt::print("| {} | {:.4g} | {:.4g} | {} | {:.3g} | {} |\n", figure, value, baseline, unit, value / baseline,
             target);
  std::fflush(stdout);
}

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
