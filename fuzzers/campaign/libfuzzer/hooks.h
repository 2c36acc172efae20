#pragma once

#include <functional>
#include <optional>
#include <span>

#include "fuzzers/generate/policy.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*test_one)(const std::uint8_t*, std::size_t));

// Linking this gives libFuzzer a mutator and a crossover that understand cases.
namespace stridefuzz::fuzzers {

/// Until `next_seed` gives null, its cases take the place of mutants.
void set_mutator(Policy policy, std::function<const Case*()> next_seed = {});

/// Null for bytes that are no case. It is good until the next call, or the next mutation.
const Case* case_in(std::string_view text);

/// Lets libFuzzer count these as coverage of the present input.
void report_feedback(std::span<const std::uint64_t> hashes);

}  // namespace stridefuzz::fuzzers
