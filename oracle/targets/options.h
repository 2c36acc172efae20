#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/json.h"

namespace stridefuzz::oracle {

/// What the command line says of a target.
struct TargetOptions {
  std::string name = "engine";
  bool strict = false;
  std::vector<std::string> skipped_checks;
  std::vector<std::string> accepted;   // What may go without a comparison.
  std::vector<std::string> libraries;  // With a user's operators. The caller has loaded them.
  double timeout = 0;                  // CPU seconds for one case; 0 for the target's own limit.
  double megabytes = 4000;             // How far the target's process may grow.

  // For the engine.
  std::vector<std::string> disabled_passes;
  bool drop_lone_base = false;
  bool no_recompute = false;
  bool no_donation = false;

  // For targets that run in Python.
  std::string python;  // Empty for the Python that this build's LibTorch came with.
  std::string device = "cpu";
  bool compiled_autograd = false;
  std::string mode;
  std::vector<std::string> compile_options;  // As KEY=VALUE.
  double rtol = -1;                          // Negative where it is not given.
  double atol = -1;
  bool hunting = false;  // With shortcuts and coverage. Otherwise the target is as a user gets it.

  // For a gate, which counts a case only if it is right without the change.
  std::string pass;   // NAME, PLUGIN.so, FILE.py:NAME or module:NAME.
  std::string stage;  // Where in Inductor an FX pass runs.
  std::string baseline_python;

  /// By the target's name, what a compiler in Python has said of itself. See self_description.h.
  std::map<std::string, std::string> self_descriptions;

  bool is_gate() const { return !pass.empty() || !baseline_python.empty(); }
  bool has_fx_pass() const;
  /// The file or the module of an FX pass.
  std::string source_of_pass() const { return pass.substr(0, pass.rfind(':')); }
  bool has_tolerance() const { return rtol >= 0 || atol >= 0; }

  TargetOptions named(std::string other) const {
    TargetOptions options = *this;
    options.name = std::move(other);
    return options;
  }

  /// These options without those that are mere data. What is left names a file, a module or a program to run,
  /// so it may come only from the command line.
  TargetOptions only_what_names_code() const;

  /// The words of a command line that select this target again.
  std::vector<std::string> arguments() const;
  /// Likewise, for a shell.
  std::string flags() const;
  /// The reverse of `flags`. Throws InputError for any other text.
  static TargetOptions from_flags(std::string_view flags);
};

// A folder of pending failures stores this. A missing key gets its default.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TargetOptions, name, strict, skipped_checks, accepted,
                                                libraries, timeout, megabytes, disabled_passes,
                                                drop_lone_base, no_recompute, no_donation, python, device,
                                                compiled_autograd, pass, baseline_python, mode,
                                                compile_options, rtol, atol, stage, self_descriptions)

}  // namespace stridefuzz::oracle
