#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

struct TargetRow {
  std::vector<std::string> names;
  std::string prefix;  // If set, it also has every longer name that begins so.
  std::function<Description(const TargetOptions&)> describe;
};

/// Throws InputError for a name that no row has, with the nearest, and for options that the target does not
/// take.
Description describe(const TargetOptions& options);

/// Where a Python program has its tensors. One that is imported for the engine has them on the CPU.
std::string device_in_python(const TargetOptions& options);

inline std::unique_ptr<Target> make_target(const TargetOptions& options) { return describe(options).start(); }

/// A row for tests and benchmarks. It takes the place of an earlier one with its name.
void add_target(TargetRow row);

// The targets that commands take when the user names none.
inline constexpr std::string_view kTargetForSweeps = "schema";
inline constexpr std::string_view kTargetForFxPasses = "torch:aot_eager";
inline constexpr std::string_view kTargetForStages = "torch:inductor";
/// A night has it too, where Triton is installed.
inline constexpr std::string_view kTargetWithTriton = "triton";
std::vector<std::string> targets_for_a_night();
/// The one of PyTorch's own backends that a finding's first note names, or else its default.
std::string target_for_export(const Case& program);

/// Such as "2.14.1".
std::string_view libtorch_release();

}  // namespace stridefuzz::oracle
