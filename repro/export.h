#pragma once

#include "oracle/targets/target.h"

// Both throw InputError for a case that is not valid in eager.
namespace stridefuzz::repro {

/// A Python program that needs only torch. Run directly, it prints eager beside compiled, and exits
/// with 1 while they differ. It looks at what the named checks do; with none, at all that is promised.
std::string export_python(const Case& program, const oracle::TargetOptions& target,
                          std::vector<std::string> checks = {});

/// A Python program for a failure of the `schema` target, or "" if its check is none that Python can repeat.
std::string export_schema_repro(const Case& program, const oracle::Mismatch& mismatch,
                                const oracle::TargetOptions& target);

/// `given` if it is a torch target. Otherwise the one that a finding's first note names, or Inductor.
oracle::TargetOptions target_for_export(const Case& program, oracle::TargetOptions given);

/// A C++ program that needs only LibTorch. It prints eager beside the Functionalize key, and exits
/// with 1 while they differ.
std::string export_cpp(const Case& program);

}  // namespace stridefuzz::repro
