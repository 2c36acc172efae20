// Each figure of speed beside its baseline. The arguments name the groups to measure.

#include "fuzzers/measure/speed.h"

#include <map>

#include "oracle/observe/observation.h"

namespace stridefuzz::fuzzers::bench {

std::vector<Case> valid_cases(const oracle::TargetOptions& target, std::size_t count) {
  const Policy policy(target, {.constructs = 0});  // The plain loop takes only bare functions.
  Random random(1);
  std::vector<Case> cases;
  while (cases.size() < count) {
    Case program = generate_case(random, policy);
    const oracle::Reference reference = oracle::observe_reference(program);
    // To compare a tensor whose storage has been freed would crash the loop.
    if (reference.invalid.empty() && !reference.features.has(oracle::Feature::StorageResize))
      cases.push_back(std::move(program));
  }
  return cases;
}

}  // namespace stridefuzz::fuzzers::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace stridefuzz::fuzzers::bench;
  const std::map<std::string_view, void (*)()> groups{
      {"check", measure_check},       {"scaling", measure_scaling}, {"fuzzing", measure_fuzzing},
      {"inductor", measure_inductor}, {"jobs", measure_jobs},       {"causes", measure_causes},
      {"worker", measure_worker}};
  print_heading();
  for (const char* name : std::span(argv + 1, argc - 1)) groups.at(name)();
}
