#pragma once

#include <fmt/format.h>

#include <string_view>

namespace stridefuzz::fuzzers::bench {

inline void print_heading() {
  fmt::print(
      "| Figure | Measured | Baseline | Unit | Ratio | Target |\n| --- | --: | --: | --- | --: | --- |\n");
}

/// One line of the table: a figure beside its baseline, and their ratio.
inline void print_row(std::string_view figure, double value, double baseline, std::string_view unit,
                      std::string_view target) {
  fmt::print("| {} | {:.4g} | {:.4g} | {} | {:.3g} | {} |\n", figure, value, baseline, unit, value / baseline,
             target);
  std::fflush(stdout);
}

}  // namespace stridefuzz::fuzzers::bench
