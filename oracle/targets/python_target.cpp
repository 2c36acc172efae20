#include "oracle/targets/python_target.h"

#include <algorithm>

#include "oracle/checks/refusals.h"
#include "oracle/client/readings.h"
#include "oracle/targets/gate.h"
#include "support/activity.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

struct Setup {
  TargetOptions options;
  WorkerSettings settings;
  Standard standard;
  Features declined;
};

std::vector<WatchedLine> watched_lines(const Json& lines) {
  std::vector<WatchedLine> watched;
  for (const Json& line : lines) watched.push_back({line.at("file"), line.at("line"), line.at("feedback")});
  return watched;
}

Reference forgiving_layouts(Reference reference) {
  forgive_layouts(reference.run);
  return reference;
}

class PythonTarget : public Target {
 public:
  explicit PythonTarget(const Setup& setup)
      : options_(setup.options), declined_(setup.declined), client_(setup.settings, setup.standard) {}

  About about() const override {
    const Json& worker = client_.about();
    return {worker.at("release"), worker.at("device"), watched_lines(worker.at("watched"))};
  }

  /// Triton has CUDA's math library flush them.
  Subnormals subnormals() const override {
    return options_.device.starts_with("cuda") ? Subnormals::MayBeFlushed : Subnormals::Kept;
  }

  /// Has Inductor's kernels for all the cases built together.
  void prepare(std::span<const Case> batch) override {
    std::vector<std::string> sources;
    for (const Case& program : batch) {
      try {
        if (observe_reference(program).invalid.empty()) sources.push_back(printed(program).source);
      } catch (const Refusal&) {
        continue;  // `judge` says so.
      }
    }
    client_.prepare(sources);
  }

  Verdict judge(const Case& program, const Reference& reference) override {
    return judge(program, reference, true);
  }

  Verdict judge(const Case& program, const Reference& reference, bool with_pass) {
    for (std::size_t i = 0; i < kFeatureNames.size(); ++i) {
      if (declined_.bits[i] && reference.features.bits[i])
        return {.status = Status::Refused, .reason = fmt::format("{}{}", kUnsupported, kFeatureNames[i])};
    }
    if (options_.strict || reference.layout_dependence.empty())
      return client_.judge(printed(program), reference, program.fn, with_pass);
    if (reference.layout_decides_a_size) return layout_dependent(reference);
    return client_.judge(printed(program), forgiving_layouts(reference), program.fn, with_pass);
  }

  Verdict judge_python(const PythonProgram& program, Excuse /*order*/) override {
    return judge_python(program, true);
  }
  Verdict judge_python(const PythonProgram& program, bool with_pass) try {
    return client_.judge(program, with_pass);
  } catch (const InputError& error) {
    // A generated program that does not load is no mistake of the user's.
    if (!std::string_view(error.what()).starts_with(PythonProgram::kGenerated)) throw;
    return Verdict::invalid(InvalidCode::Rejected, error.what());
  }

  Blame inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry) override {
    std::vector<std::string> neighbours;
    for (const Case& neighbour : inquiry.neighbours) neighbours.push_back(printed(neighbour).source);
    const Reference reference = observe_reference(program, subnormals());
    return client_.locate(printed(program), options_.strict ? reference : forgiving_layouts(reference),
                          failure, inquiry, neighbours);
  }

  Blame inspect_python(const PythonProgram& program, const Mismatch& failure,
                       const Inquiry& inquiry) override {
    return client_.locate(program, failure, inquiry);
  }

  auto graphs_of(const Case& program) { return client_.graphs_of(printed(program)); }
  std::vector<WatchedLine> compare_code_with(PythonTarget& baseline) {
    return watched_lines(client_.compare_code_with(baseline.client_));
  }

  bool is_spent() const override { return client_.is_spent(); }

 private:
  PythonProgram printed(const Case& program) const {
    const auto spare = std::ranges::count(program.calls, true, &Block::is_spare);
    return {print_python(program, options_.device) +
            (spare > 0 ? fmt::format("SPARE_CALLS = {}\n", spare) : "")};
  }

  TargetOptions options_;
  Features declined_;
  CompilerClient client_;
};

/// The baseline is another Python's PyTorch, or else the same worker without the FX pass.
class PythonGate : public Gate {
 public:
  explicit PythonGate(const Setup& setup) : changed_(setup), about_(changed_.about()) {
    if (setup.options.baseline_python.empty()) return;
    Setup baseline = setup;
    baseline.settings.python = setup.options.baseline_python;
    other_build_.emplace(baseline);
    if (setup.options.hunting) about_.watched = changed_.compare_code_with(*other_build_);
  }

  About about() const override { return about_; }
  Subnormals subnormals() const override { return changed_.subnormals(); }

  /// A pass is not batched, since the worker logs its graphs for one case at a time.
  void prepare(std::span<const Case> batch) override {
    if (other_build_) changed_.prepare(batch);
  }

  Blame inspect(const Case& program, const Mismatch& failure, const Inquiry& inquiry) override {
    Blame blame = changed_.inspect(program, failure, inquiry);
    if (!inquiry.wants_places) return blame;
    const auto old_graphs = baseline().graphs_of(program);
    for (const auto& [stage, graphs] : changed_.graphs_of(program)) {
      const auto old = std::ranges::find(old_graphs, stage, &std::pair<std::string, std::string>::first);
      const std::string before = old == old_graphs.end() ? "" : old->second;
      if (graphs == before) continue;
      blame.first_difference = stage;
      blame.graphs = fmt::format("After {0} in the baseline:\n{1}\nAfter {0} in the new build:\n{2}", stage,
                                 before.empty() ? "It changes nothing.\n" : before,
                                 graphs.empty() ? "It changes nothing.\n" : graphs);
      break;
    }
    return blame;
  }

  Blame inspect_python(const PythonProgram& program, const Mismatch& failure,
                       const Inquiry& inquiry) override {
    return changed_.inspect_python(program, failure, inquiry);
  }

  bool is_spent() const override { return changed_.is_spent() || (other_build_ && other_build_->is_spent()); }

  Verdict judge_python(const PythonProgram& program, Excuse order) override {
    std::optional<Verdict> before;
    const auto without = [&] {
      const StepScope step(Step::Baseline);
      return before ? *before : before.emplace(baseline().judge_python(program, /*with_pass=*/false));
    };
    if (const auto excused = order == Excuse::First ? excuse_for(without()) : std::nullopt) return *excused;
    const Verdict verdict =
        held_to_baseline([&] { return changed_.judge_python(program, /*with_pass=*/true); }, without);
    return verdict.failed() ? excuse_for(without()).value_or(verdict) : verdict;
  }

 private:
  Verdict with_change(const Case& program, const Reference& reference) override {
    return changed_.judge(program, reference);
  }
  Verdict without_change(const Case& program, const Reference& reference) override {
    return baseline().judge(program, reference, /*with_pass=*/false);
  }

  PythonTarget& baseline() { return other_build_ ? *other_build_ : changed_; }

  PythonTarget changed_;
  About about_;
  std::optional<PythonTarget> other_build_;
};

}  // namespace

Standard standard_of(Contract contract, const TargetOptions& options) {
  Standard standard{.contract = std::move(contract), .is_strict = options.strict};
  if (options.has_tolerance())
    standard.tolerance = {std::max(options.rtol, 0.0), std::max(options.atol, 0.0)};
  return standard;
}

Description in_python(Description target, const TargetOptions& options, WorkerSettings settings) {
  settings.python = options.python;
  settings.device = options.device;
  settings.libraries = options.libraries;
  settings.hunting = options.hunting;
  settings.mode = options.mode;
  settings.options = options.compile_options;
  Setup setup{options, settings, standard_of(target.contract, options), target.profile.declined_features};
  setup.declined.add(Feature::TritonKernel, !target.profile.is_for_a_gpu);
  target.start = [setup] { return std::make_unique<PythonTarget>(setup); };
  target.share = [options] {
    return std::make_shared<std::array<std::shared_ptr<ForkServer>, 2>>(std::array{
        ForkServer::of(options.python, options.device),
        options.baseline_python.empty() ? nullptr : ForkServer::of(options.baseline_python, options.device)});
  };
  target.takes_python_programs = target.runs_in_python = true;
  target.needs_gpu = options.device.starts_with("cuda");
  if (!options.is_gate()) return target;
  return gated(std::move(target), options, [setup] { return std::make_unique<PythonGate>(setup); });
}

}  // namespace stridefuzz::oracle
