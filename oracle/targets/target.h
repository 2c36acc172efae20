#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "oracle/checks/blame.h"
#include "oracle/checks/checks.h"
#include "oracle/checks/proofs.h"
#include "oracle/printer/printer.h"
#include "oracle/targets/options.h"

// A target is what is under test. Its file has a function from options to a `Description`, which is cheap,
// starts nothing, and tells the rest of the program all that it may know: nothing else asks for a target's
// name. The description's `start` makes the running `Target`, inside a runner. registry.cpp has a row for
// each such function.
namespace stridefuzz::oracle {

/// A line of a gated pass, or one that differs between two builds.
struct WatchedLine {
  std::string file;
  int line = 0;
  std::uint64_t feedback = 0;  // A verdict has this if its case has run the line.
};

struct About {
  std::string release;  // Such as "PyTorch 2.14.1".
  std::string device = "cpu";
  std::vector<WatchedLine> watched;
};

/// When a gate runs its baseline. A hunt saves half of the time by doing so only after a failure. A case that
/// has crashed the target needs the baseline first.
enum class Excuse : std::uint8_t { First, AfterAFailure };

class Target {
 public:
  virtual ~Target() = default;

  virtual About about() const;

  /// Does for many cases at once what would be slow for each.
  virtual void prepare(std::span<const Case> /*batch*/) {}
  /// Without it, `judge` gets an empty reference, and says itself which cases are invalid.
  virtual bool needs_reference() const { return true; }
  virtual Subnormals subnormals() const { return Subnormals::Kept; }

  /// Runs a valid case and compares it with eager. It may throw Refusal.
  virtual Verdict judge(const Case& program, const Reference& reference) = 0;
  /// Whether what `judge` has just compiled would serve this call too. That case must still be there.
  virtual bool is_compiled_for(const Block& /*call*/) { return false; }
  /// Like `judge`, for that case with only such a call.
  virtual Verdict judge_spare_call(const Case& alone, const Reference& reference) {
    return judge(alone, reference);
  }
  /// Only if it takes Python programs. It says itself which step it is in.
  virtual Verdict judge_python(const PythonProgram& program, Excuse order);

  /// A verdict for a case that does not count. A crash in here is not the target's.
  virtual std::optional<Verdict> excuse(const Case& /*program*/, const Reference& /*reference*/) {
    return std::nullopt;
  }

  /// Only if it locates its own faults. The stage is "" if it finds none.
  virtual Blame inspect(const Case& /*program*/, const Mismatch& /*failure*/, const Inquiry& /*inquiry*/) {
    return {};
  }
  virtual Blame inspect_python(const PythonProgram& /*program*/, const Mismatch& /*failure*/,
                               const Inquiry& /*inquiry*/) {
    return {};
  }

  /// Whether it can give no more verdicts, as after its device has failed. The runner then replaces it.
  virtual bool is_spent() const { return false; }
};

/// What the generators may give a target, and how often.
struct Profile {
  std::function<bool(std::string_view op)> takes_operator = [](std::string_view) { return true; };
  std::vector<DType> declined_dtypes;
  Features declined_features;
  bool may_depend_on_layout = false;  // On strides that eager chooses.
  Spelling spelling = Spelling::Aten;

  // Shares of cases.
  double gradients = 0.3;
  double dynamic = 0.65;
  double repeated_calls = 0.55;
  double constructs = 0;    // Helpers, state, graph breaks and the rest of what format 2 adds.
  double spare_calls = 0;   // More calls, for what the others have compiled.
  double harvested = 0;     // Built around a call from PyTorch's own database of operators.
  double kept_buffers = 0;  // A buffer of a module, which a later call finds as the first has left it.
  double arithmetic = 0;  // Of the rest: chains of arithmetic on values and indices, at sizes that vectorize.
  double pairs = 0;       // Of the rest of those: small and plain, with two ingredients that matter.
  double python_programs = 0;
  double local_edits =
      0;  // Of the mutations: kept as they are, which pays if a check costs less than a repair.
  double backends_weight = 1;  // Of the Python programs in which a backend has much to do.
  int special_calls = 0;       // Spare calls of each case, with special values.
  int packed = 1;              // How many harvested calls or chains share a compilation.
  int most_recipes = 2;

  bool takes_dispatch_modes = false;     // Autocast, and wrapper subclasses.
  bool takes_inductor_settings = false;  // Its options, and a warm cache.
  bool takes_vector_widths = false;
  bool is_for_a_gpu = false;  // A real or a simulated one, with Triton.

  int candidates = 2;  // How many cases are made for each that is checked. The most promising is chosen.
  bool starts_from_seeds = false;
};

/// What a target can find out about one reduced failure.
struct Experiments {
  std::function<bool(const TargetOptions& other)> fails_on;  // In the same way.
  Blame inspection;                                          // From Target::inspect.
  std::function<Proofs()> proofs;                            // If the target has `prove`.
};

/// How a finding's repro.py shows the failure. With neither function, it has stridefuzz replay the case.
struct ReproRecipe {
  /// Python statements that define `compiled`, which the script then compares with `fn`.
  std::function<std::string(const Case&, const Reference&)> define_compiled;
  /// Likewise for a Python program. They may use `fn`, `dynamic` and `fullgraph`.
  std::function<std::string()> compile_a_program;
  std::string around_compiled;  // A context manager for each call of `compiled` and its backward, or "".
  /// Or else all that the script does once `fn` and `calls` are defined, or "" if Python cannot show this
  /// failure.
  std::function<std::string(const Case&, const Mismatch&)> main;
  bool has_cpp = false;  // repro.cpp shows it too.
};

/// A quicker stand-in for a target, which has false alarms. What fails on it is checked on the target itself.
struct Screen {
  TargetOptions options;
  double share = 0;  // Of a hunt's cases that are not about generated code.
};

struct Description {
  std::string label;  // The compiler's name in a title. By default, the target's.

  /// Throws InputError for bad options, and EnvironmentError when the target cannot run here.
  std::function<std::unique_ptr<Target>()> start;
  /// Starts what all of its processes share, such as a fork server. That lasts while the result does.
  std::function<std::shared_ptr<void>()> share = [] { return nullptr; };

  Contract contract;
  Profile profile;
  bool takes_python_programs = false;  // As they are. Otherwise it gets their import.
  bool takes_a_gate = false;           // It has dealt with --pass and --baseline-python.
  bool runs_in_python = false;         // So --python and --device are for it.
  bool takes_a_device = false;         // It has dealt with --device, although it does not run in Python.
  bool describes_itself = false;       // In Python, so the options need its self-description.
  bool needs_gpu = false;

  double seconds_per_case = 30;
  std::size_t batch_size = 1;

  bool has_edge_counters = false;  // Then libFuzzer can guide it.
  std::string merge_target;        // The target on which libFuzzer's merge prunes its corpus, or "".

  /// A quicker target, all of which runs inside this one. What fails there too is reduced there.
  std::optional<TargetOptions> earlier_stage;
  std::optional<Screen> screen;
  /// If this target only interprets its kernels, the one that generates and builds their code.
  std::optional<TargetOptions> with_real_code;
  /// If this target simulates a device, the one that has it. A finding's repro.py is written for that.
  std::optional<TargetOptions> simulated;
  bool locates_its_faults = false;  // By Target::inspect, which is quick enough for each failure of a hunt.
  std::function<Blame(const Experiments&)> locate = [](const Experiments&) { return Blame(); };
  /// If a solver can answer for its passes. It compiles the case, so it needs a supervised process.
  std::function<Proofs(const Case&, ProofRequest)> prove;
  ReproRecipe repro;
  std::string known_bugs = "pytorch/";  // The folder of corpus/ that has them.

  /// Whether nothing differed, but only on a stand-in for generated code.
  bool leaves_real_code_open(const Verdict& verdict) const {
    return verdict.status == Status::Screened || (verdict.agreed() && with_real_code);
  }
};

/// The whole check of one case, in this process.
Verdict check_case(Target& target, const Case& program, Excuse order = Excuse::First);

/// Follows check_case, which has found `features`. `alone` is that case with only one call, a new one.
/// Empty unless the call is valid, and the target takes it.
std::optional<Verdict> check_spare_call(Target& target, const Case& alone, const Features& features);

/// What the options leave of a target's promises.
Contract adjusted(Contract contract, const TargetOptions& options);

}  // namespace stridefuzz::oracle
