// The CPU time that it takes to find and reduce each planted fault from an empty corpus.

#include <fmt/format.h>

#include <algorithm>

#include "fuzzers/measure/faults/fault.h"
#include "support/text.h"

namespace stridefuzz::fuzzers::faults {
namespace {

constexpr int kSeeds = 5;
constexpr double kMostSeconds = 60;

struct Times {
  void add(const Hunt& result) {
    const bool is_found = result.finding && result.is_the_fault;
    seconds.insert(std::ranges::lower_bound(seconds, is_found ? result.seconds : INFINITY),
                   is_found ? result.seconds : INFINITY);
    most_statements = std::max(most_statements, is_found ? result.finding->statements : 0);
  }

  std::string cells() const {
    return fmt::format("{:.1f} | {:.1f} | {}", seconds[seconds.size() / 2], seconds.back(), most_statements);
  }

  std::vector<double> seconds;  // In order. A miss is infinite.
  std::size_t most_statements = 0;
};

/// Only the faults whose name or part contains `filter`.
void run(std::string_view filter) {
  fmt::print(
      "| Part | Fault | Guided: median s | worst s | statements | Unguided: median s | worst s | statements "
      "|\n");
  fmt::print("| --- | --- | --- | --- | --- | --- | --- | --- |\n");
  std::array<Times, 2> overall;
  for (const auto& [part, faults] : all_faults()) {
    for (const Fault& fault : faults) {
      if (!contains(part + " " + fault.name, filter)) continue;
      std::array<Times, 2> times;
      for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
        for (const std::size_t mode : {0, 1}) {
          const Hunt result = hunt(fault, {.seconds = kMostSeconds, .seed = seed, .guided = mode == 0});
          if (!result.is_the_fault || result.finding->statements > 5)
            fmt::print(stderr, "{}, seed {}, after {} cases:\n{}\n", fault.name, seed, result.cases,
                       result.reduced);
          times[mode].add(result);
          overall[mode].add(result);
        }
      }
      fmt::print("| {} | {} | {} | {} |\n", part, fault.name, times[0].cells(), times[1].cells());
      std::fflush(stdout);
    }
  }
  if (!overall[0].seconds.empty())
    fmt::print("| all | | {} | {} |\n", overall[0].cells(), overall[1].cells());
}

}  // namespace

}  // namespace stridefuzz::fuzzers::faults

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) { stridefuzz::fuzzers::faults::run(argc > 1 ? argv[1] : ""); }
