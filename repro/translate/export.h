#pragma once

#include "oracle/targets/target.h"

// From a case to a program that shows its failure without the harness. Those that take its reference throw
// InputError if that is not valid.
namespace stridefuzz::repro {

/// A finding's repro.py, by the target's own recipe. It exits with 1 while the failure is there, and with 2
/// if it cannot run. It is also a Python program, with `fn` and `calls`.
std::string export_repro(const Case& program, const oracle::Reference& reference,
                         const oracle::TargetOptions& target, const oracle::Mismatch& failure);

/// Likewise, by having stridefuzz replay the cases in turn. Only the last is the script's `fn`.
std::string export_replay(std::span<const Case> cases, const oracle::TargetOptions& target);

/// Likewise for a Python program, where no script of `standalone_scripts` shows its failure.
std::string export_replay(const oracle::PythonProgram& program, const oracle::TargetOptions& target);

/// Scripts that may show a Python program's failure, and need only torch and the program's own imports. They
/// see less of its state than the harness does, so each has to be tried. The likeliest is first.
std::vector<std::string> standalone_scripts(const oracle::PythonProgram& program,
                                            const oracle::TargetOptions& target,
                                            const oracle::Mismatch& failure);

/// For a target whose recipe defines `compiled`. The script needs only torch, and prints eager beside
/// compiled. It looks for `failure`, or if that is null, at all that the target promises.
std::string export_comparison(const Case& program, oracle::Reference reference,
                              const oracle::TargetOptions& target, const oracle::Mismatch* failure = nullptr);

/// A C++ program that needs only LibTorch. It prints eager beside the Functionalize key, and exits
/// with 1 while they differ.
std::string export_cpp(const Case& program, const oracle::Reference& reference);
/// Only ATen's own operators have one.
bool has_cpp_spelling(const Case& program);

}  // namespace stridefuzz::repro
