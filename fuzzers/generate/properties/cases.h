#pragma once

// Cases for RapidCheck, from the fuzzer's own builder and the reducer's own steps.

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include "corpus/format/print.h"
#include "fuzzers/generate/generate.h"
#include "oracle/observe/observation.h"
#include "repro/reduce/reduce.h"

namespace stridefuzz {

// NOLINTNEXTLINE(readability-identifier-naming): RapidCheck looks for this name.
inline void showValue(const Case& program, std::ostream& out) { out << print_case(program); }

namespace fuzzers {

/// They are valid in eager, and so is all that they shrink to.
inline rc::Gen<Case> valid_cases(const Policy& policy = Policy()) {
  const auto seeds =
      rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
  const auto cases = rc::gen::map(seeds, [policy](std::uint64_t seed) {
    for (Random random(seed);;) {
      Case program = generate_case(random, policy);
      if (oracle::observe_reference(program).invalid.empty()) return program;
    }
  });
  return rc::gen::shrink(
      cases, [](const Case& program) { return rc::seq::fromContainer(repro::smaller_cases(program)); });
}

/// Empty unless it failed.
inline std::string complaint(const oracle::Verdict& verdict) {
  return verdict.failed() ? verdict.worst().message : "";
}

}  // namespace fuzzers
}  // namespace stridefuzz
