#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "oracle/checks/checks.h"

namespace stridefuzz::oracle {

struct TargetOptions {
  std::string name = "engine";
  bool strict = false;
  std::vector<std::string> skipped_checks;
  std::vector<std::string>
      libraries;       // Shared libraries with a user's operators, which the caller has loaded.
  double timeout = 0;  // Seconds for one case; 0 for the target's default.

  double megabytes = 4000;  // How far the target's process may grow.

  // For the engine.
  std::vector<std::string> disabled_passes;
  bool drop_lone_base = false;
  bool no_recompute = false;
  bool no_donation = false;

  // For torch targets.
  std::string python;  // Empty for the Python that this build's LibTorch came with.
  std::string device = "cpu";
  bool compiled_autograd = false;
  bool hunting = false;  // With shortcuts and coverage. Otherwise torch.compile is as a user gets it.

  // For a gate, which counts a case only if it is right without the change.
  std::string pass;  // NAME, PLUGIN.so or FILE.py:NAME.
  std::string baseline_python;

  bool is_gate() const { return !pass.empty() || !baseline_python.empty(); }
  bool has_fx_pass() const { return pass.find(".py:") != std::string::npos; }
  bool is_engine() const { return name == "engine" || name.starts_with("engine:"); }
  bool is_torch() const { return name.starts_with("torch:"); }
  std::string backend() const { return is_torch() ? name.substr(name.find(':') + 1) : ""; }
  double seconds_per_case() const;
  /// How many cases are worth checking in one go.
  std::size_t batch_size() const;
};

struct About {
  std::string release;  // Such as "PyTorch 2.14.1".
  std::string device = "cpu";
};

/// What is under test.
class Target {
 public:
  virtual ~Target() = default;

  virtual About about() const;

  /// Does for many cases at once what would be slow for each.
  virtual void prepare(std::span<const Case> /*batch*/) {}
  /// Without it, `judge` gets an empty reference, and says itself which cases are invalid.
  virtual bool needs_reference() const { return true; }

  /// A verdict for a case that does not count. A crash in here is not the target's.
  virtual std::optional<Verdict> excuse(const Case& /*program*/, const Reference& /*reference*/) {
    return std::nullopt;
  }

  /// Runs a valid case and compares it with eager. It may throw Refusal.
  virtual Verdict judge(const Case& program, const Reference& reference) = 0;
};

using TargetFactory = std::function<std::unique_ptr<Target>(const TargetOptions&)>;

/// Throws InputError, with the nearest name.
void check_target_name(const std::string& name);

/// Throws InputError for bad options, and EnvironmentError when the target cannot run here.
std::unique_ptr<Target> make_target(const TargetOptions& options);

/// The whole check of one case, in this process. `on_target` is called once eager has survived it.
Verdict check_case(Target& target, const Case& program, const std::function<void()>& on_target = {});

/// What the options leave of a target's promises.
Contract adjusted(Contract contract, const TargetOptions& options);

}  // namespace stridefuzz::oracle
