// How tight the bounds on gradients are, on the cases that the generator really makes.

#include <gtest/gtest.h>

#include <cmath>

#include "corpus/format/print.h"
#include "fuzzers/generate/generate.h"
#include "oracle/checks/checks.h"

namespace stridefuzz::fuzzers {
namespace {

/// Whether that has changed any.
bool scale_gradients(oracle::Run& run, double factor) {
  bool has_changed = false;
  for (oracle::Observation& call : run) {
    for (auto* gradients : {&call.gradients, &call.gradients_by_after}) {
      for (auto& [leaf, values] : *gradients) {
        if (!values) continue;
        std::string bytes(values->bytes.view());
        for (std::size_t i = 0; i < values->size(); ++i) {
          const std::complex<double> value = (*values)[i];
          has_changed = has_changed || (value != 0.0 && std::isfinite(std::abs(value)));
          oracle::encode(&bytes[i * element_size(values->dtype)], values->dtype, value * factor);
        }
        values->bytes = std::move(bytes);
      }
    }
  }
  return has_changed;
}

double share_caught(const std::string& dtype) {
  constexpr int kCases = 500;
  const Policy policy({}, {.allowed_dtypes = {dtype, "int64", "bool"}, .gradients = 1});
  Random random(1);
  int caught = 0;
  for (int cases = 0; cases < kCases;) {
    const Case program = generate_case(random, policy);
    const oracle::Reference reference = oracle::observe_reference(program);
    oracle::Run scaled = reference.run;
    if (!reference.invalid.empty() || !scale_gradients(scaled, 0.9)) continue;
    const oracle::Verdict verdict = compare(reference.run, scaled, {.promised = {"gradients"}}, &program.fn);
    EXPECT_TRUE(verdict.failed() || !verdict.omissions.empty()) << print_case(program);
    ++cases;
    caught += verdict.failed() ? 1 : 0;
  }
  fmt::print("{}: {} of {}\n", dtype, caught, kCases);
  return static_cast<double>(caught) / kCases;
}

TEST(Tolerance, GradientsThatAreATenthTooSmallAreCaughtOrCountAsUnchecked) {
  for (const char* dtype : {"float32", "float64"}) EXPECT_GE(share_caught(dtype), 0.95);
  for (const char* dtype : {"float16", "bfloat16"}) EXPECT_GE(share_caught(dtype), 0.8);
}

}  // namespace
}  // namespace stridefuzz::fuzzers
