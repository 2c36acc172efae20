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

/// Empty only if it agreed. A target that refuses everything must not pass.
inline std::string complaint(const oracle::Verdict& verdict) {
  if (verdict.agreed()) return "";
  return verdict.failed() ? verdict.worst().message : fmt::format("{}: {}", verdict.status, verdict.reason);
}

/// For the verdicts of one property. None may fail, and nearly all must agree.
class NearlyAllAgree {
 public:
  NearlyAllAgree() = default;
  NearlyAllAgree(const NearlyAllAgree&) = delete;
  NearlyAllAgree& operator=(const NearlyAllAgree&) = delete;
  ~NearlyAllAgree() { EXPECT_GE(agreed_, 0.95 * cases_) << "for example, " << last_complaint_; }

  void add(const oracle::Verdict& verdict) {
    RC_ASSERT((verdict.failed() ? complaint(verdict) : "") == "");
    ++cases_;
    if (verdict.agreed()) {
      ++agreed_;
    } else {
      last_complaint_ = complaint(verdict);
    }
  }

 private:
  int cases_ = 0;
  int agreed_ = 0;
  std::string last_complaint_;
};

}  // namespace fuzzers
}  // namespace stridefuzz
