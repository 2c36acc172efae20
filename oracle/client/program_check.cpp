#include "oracle/client/program_check.h"

#include <algorithm>
#include <set>

#include "corpus/format/parse.h"
#include "oracle/checks/each.h"
#include "oracle/checks/evidence.h"
#include "oracle/checks/refusals.h"
#include "oracle/client/readings.h"
#include "oracle/eager/schema.h"
#include "support/activity.h"
#include "support/console.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr int kNoisyRuns = 6;

bool differs_in_values(const Verdict& verdict) {
  return std::ranges::any_of(verdict.mismatches, [](const Mismatch& mismatch) {
    return (mismatch.kind == Kind::Values && mismatch.check != "kernels") || mismatch.kind == Kind::Gradients;
  });
}

/// Empty for a call that the case format cannot express.
Reference reference_of_one_call(const std::string& text) {
  try {
    const Case program = parse_case(text);
    check_operators(program, "");
    return observe_reference(program);
  } catch (const InputError&) {
    return {};
  }
}

class ProgramCheck {
 public:
  ProgramCheck(const AskAboutProgram& ask, const Standard& standard) : ask_(ask), standard_(standard) {}

  Verdict run(bool with_pass) {
    const Json plain = observe("eager", Step::Eager);
    calls_ = plain.at("eager");
    if (std::string error = eager_error_in(calls_); !error.empty()) {
      if (std::optional<Verdict> verdict = verdict_on_its_kernels()) return *verdict;
      // A variation is ours, and nobody has asked for it to be rejected.
      std::optional<Verdict> accepted =
          plain.at("is_varied") ? std::nullopt : try_what_eager_rejects(with_pass);
      return accepted.value_or(Verdict::invalid(InvalidCode::Rejected, std::move(error)));
    }
    eager_ = read_eager(calls_);
    allow_roundings(eager_);
    if (!standard_.is_strict) forgive_layouts(eager_);
    const Json watched = measure_rounding(0);
    if (std::optional<Verdict> ill_defined = find_hazard(watched)) return *ill_defined;
    if (watched.empty()) allow_usual_rounding(eager_);
    if (standard_.tolerance) allow_only(eager_, *standard_.tolerance);

    const Json answer = observe_target(with_pass, /*may_die=*/false);
    Verdict verdict = over_all_tunings(answer, [&](const Json& calls) {
      target_ = without_what_is_left_out(run_from(calls));
      const Verdict at_first = compare_sides();
      return at_first.failed() ? rule_out_false_alarms(calls, !watched.empty()) : at_first;
    });
    if (watched.empty()) verdict.notes.emplace_back("it could not be run in float64");
    verdict.operators = watched.value("operators", std::vector<std::string>());
    return with_details(std::move(verdict), answer);
  }

  Json request_for_a_target() const {
    Json plans = Json::array();
    for (const Json& call : calls_) {
      plans.push_back({{"plan", call.value("plan", Json::object())}});
      if (call.contains("undisturbed")) plans.back()["undisturbed"]["plan"] = call["undisturbed"].at("plan");
      if (call.contains("error")) break;
    }
    const bool draws =
        std::ranges::any_of(calls_, [](const Json& call) { return call.value("draws", 0.0) != 0; });
    return {{"eager", plans}, {"draws", draws}, {"folder", folder_.path().string()}};
  }

  /// Only after `run` has found a failure.
  Verdict judge_trial(const Json& calls) {
    if (const std::size_t call = first_rejected_call(); call < calls_.size()) {
      if (calls.size() > call && calls[call].contains("error")) return {.status = Status::Inconclusive};
      return verdict_if_accepted(calls).value_or(Verdict{.status = Status::Refused});
    }
    target_ = without_what_is_left_out(run_from(calls));
    Verdict verdict = compare_sides();
    const bool is_steered = verdict.failed() && verdict.worst().kind != Kind::Error &&
                            verdict.worst().call >= first_call_that_rounding_steers_;
    return is_steered ? up_to_where_rounding_steers() : verdict;
  }

 private:
  Json observe(const std::string& side, Step step, Json request = Json::object()) const {
    const console::Announcement announcement("running " + (side == "target" ? "the target" : side));
    const StepScope scope(step);
    request.update({{"do", "observe_" + side}, {"folder", folder_.path().string()}});
    return ask_(std::move(request));
  }

  Json observe_target(bool with_pass, bool may_die) const {
    Json request = request_for_a_target();
    request.update({{"with_pass", with_pass}, {"may_die", may_die}});
    return observe("target", Step::Target, std::move(request));
  }

  /// Where eager has stopped in one of the program's own Triton kernels.
  std::optional<Verdict> verdict_on_its_kernels() const {
    for (const Observation& call : run_from(calls_)) {
      const Observation::Details& known = call.details;
      if (!known.unsupported.empty())
        return decided({.reason = fmt::format("{}{}", kUnsupported, known.unsupported)});
      if (known.kernel_fault.empty() || !standard_.contract.promises("kernels")) continue;
      Mismatch fault = kernel_fault(known.kernel_fault, call.error + call.stopped);
      fault.message.insert(0, "in eager too, ");
      fault.is_eagers = true;
      return decided({.mismatches = {fault}});
    }
    return std::nullopt;
  }

  /// The number of calls, if eager rejects none.
  std::size_t first_rejected_call() const {
    return std::ranges::find_if(calls_, [](const Json& call) { return call.contains("error"); }) -
           calls_.begin();
  }

  /// A failure, if the target returns a result from the first call that eager rejects.
  std::optional<Verdict> try_what_eager_rejects(bool with_pass) const {
    const std::size_t call = first_rejected_call();
    if (call == calls_.size() || !standard_.contract.promises("rejections")) return std::nullopt;
    // Such a write has no right result, and eager itself notices only the plainest.
    if (contains(calls_[call].value("error", ""), "single memory location")) return std::nullopt;
    const Json answer = observe_target(with_pass, /*may_die=*/true);
    std::optional<Verdict> verdict = verdict_if_accepted(answer.value("target", Json::array()));
    if (!verdict) return std::nullopt;
    return with_details(std::move(*verdict), answer);
  }

  std::optional<Verdict> verdict_if_accepted(const Json& calls) const {
    const std::size_t call = first_rejected_call();
    if (calls.size() <= call || calls[call].contains("error") || !calls[call].at("ran_compiled_code"))
      return std::nullopt;
    const std::string error = calls_[call].at("error");
    const std::string message = fmt::format("the target returns a result, where {}", eager_error_in(calls_));
    return decided({.mismatches = {{.kind = Kind::Accepts,
                                    .check = "rejections",
                                    .message = message,
                                    .fingerprint = fingerprint_of(error),
                                    .log = error,
                                    .call = call}}});
  }

  Json plans() const {
    Json all = Json::array();
    for (const Json& call : calls_) all.push_back(call.at("plan"));
    return all;
  }

  static Run read_eager(const Json& calls) {
    Run run = run_from(calls);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (!run[i].stopped.empty() && !calls[i].value("after_only_wrote", false)) run[i].gradients.clear();
    }
    return run;
  }

  /// Runs the program beside its float64 shadows, and widens the tolerances. Empty if that run fails.
  Json measure_rounding(int noise) {
    Json watched = observe("float64", Step::Eager, {{"plans", plans()}, {"noise", noise}});
    if (!watched.contains("eager") || !eager_error_in(watched["eager"]).empty()) return Json::object();
    const Run distances = run_from(watched["eager"]);
    allow_as_measured(eager_, distances, watched.at("number_error"), noise > 0);
    if (const Json& steered = watched.at("first_steered_call"); !steered.is_null())
      first_call_that_rounding_steers_ =
          std::min(first_call_that_rounding_steers_, steered.get<std::size_t>());
    for (std::size_t i = 0; i < std::min(eager_.size(), distances.size()); ++i)
      copy_source_lines(eager_[i], distances[i]);
    return watched;
  }

  /// The float64 run's names also say which line of the program wrote or used each tensor.
  static void copy_source_lines(Observation& call, const Observation& watched) {
    if (watched.names.size() == call.names.size()) call.names = watched.names;
    for (std::size_t i = 0; watched.gradients.size() == call.gradients.size() && i < call.gradients.size();
         ++i)
      call.gradients[i].leaf = watched.gradients[i].leaf;
  }

  /// Runs each call that may be ill-defined as a case of its own. Gives a verdict if one of them is.
  std::optional<Verdict> find_hazard(const Json& watched) {
    const StepScope step(Step::Eager);
    for (const Json& suspect : watched.value("suspects", Json::array())) {
      const Reference reference = reference_of_one_call(suspect[0]);
      constexpr std::array kHazards{InvalidCode::OverlappingDestination, InvalidCode::ReadWhileWritten,
                                    InvalidCode::RepeatedIndex, InvalidCode::EagerBug};
      if (std::ranges::count(kHazards, reference.invalid_code) == 0) continue;
      return Verdict::invalid(reference.invalid_code,
                              fmt::format("{}: {}: {}", suspect[1].get<std::string>(),
                                          parse_case(suspect[0].get<std::string>()).fn.statements[0].op,
                                          reference.invalid.substr(reference.invalid.rfind(": ") + 2)));
    }
    return std::nullopt;
  }

  Verdict compare_sides() const {
    return compare_unless_refused(eager_, target_, standard_.contract, nullptr);
  }

  /// Rules out each way in which a mismatch can be the program's own doing.
  Verdict rule_out_false_alarms(const Json& target_calls, bool has_float64) {
    Verdict verdict = compare_sides();
    const std::size_t last = target_.size() - 1;
    if (!target_[last].error.empty() && calls_[last].contains("backward_error"))
      return Verdict::invalid(InvalidCode::Rejected,
                              fmt::format("eager rejects its backward: {}",
                                          first_line(calls_[last].value("backward_error", ""))));

    const bool may_widen = has_float64 && !standard_.tolerance;
    for (int noise = 1; may_widen && noise <= kNoisyRuns && differs_in_values(verdict); ++noise) {
      measure_rounding(noise);
      verdict = compare_sides();
    }
    if (!verdict.failed() || verdict.worst().kind == Kind::Error || verdict.worst().check == "kernels")
      return verdict;
    if (verdict.worst().call >= first_call_that_rounding_steers_) return up_to_where_rounding_steers();

    const Json again = observe("eager", Step::Eager, {{"plans", plans()}}).at("eager");
    const Run second = read_eager(again);
    leave_out_plain_values(second, Reason::Unrepeatable);
    const Verdict repeated = compare(eager_, without_what_is_left_out(second), standard_.contract, nullptr);
    if (repeated.failed())
      return Verdict::invalid(
          InvalidCode::Random,
          "two eager runs differ: " + replace_all(repeated.worst().message, "the target", "the second run"));

    for (std::size_t i = 0; i < target_.size(); ++i) {
      if (!target_calls[i].contains("draws") || calls_[i].at("draws") == target_calls[i]["draws"]) continue;
      leave_out_what_is_drawn();
      break;
    }
    target_ = without_what_is_left_out(std::move(target_));
    return compare_sides();
  }

  /// Once a rounded value has decided a size or a branch in Python, the two sides may run different programs.
  Verdict up_to_where_rounding_steers() {
    target_.resize(first_call_that_rounding_steers_);
    Verdict verdict = compare_sides();
    const std::string subject = fmt::format("call {}, where it decides a size or a branch in Python",
                                            first_call_that_rounding_steers_ + 1);
    omit({subject, Reason::Rounding}, standard_.contract.accepted, verdict);
    verdict.calls = std::max<std::size_t>(verdict.calls, 1);  // It was compiled, and so is no refusal.
    return decided(std::move(verdict));
  }

  void leave_out_plain_values(const Run& other, Reason reason) {
    for (std::size_t i = 0; i < std::min(eager_.size(), other.size()); ++i) {
      for (const auto& [path, value] : eager_[i].state) {
        const auto theirs = other[i].state.find(path);
        if (theirs == other[i].state.end() || checks::agree(value, theirs->second, {})) continue;
        if (path.starts_with("output") && reason == Reason::Unrepeatable) continue;  // That makes it invalid.
        left_out_.insert(path);
        if (!agrees_at(i, path)) eager_[i].omissions.push_back({path, reason});
      }
    }
    eager_ = without_what_is_left_out(std::move(eager_));
  }

  bool agrees_at(std::size_t call, const std::string& path) const {
    if (call >= target_.size()) return true;
    const auto theirs = target_[call].state.find(path);
    return theirs != target_[call].state.end() &&
           checks::agree(eager_[call].state.at(path), theirs->second, {});
  }

  Run without_what_is_left_out(Run run) const {
    for (Observation& call : run)
      std::erase_if(call.state, [&](const auto& entry) { return left_out_.contains(entry.first); });
    return run;
  }

  /// For a target that cannot be made to draw as eager does. An element depends on the draws if it changes
  /// when all of them are at their lowest or at their highest. Where other seeds change more than that, the
  /// whole tensor does.
  void leave_out_what_is_drawn() {
    for (const std::string_view draws : {"lowest", "highest", "other"}) {
      const Json calls = observe("eager", Step::Eager, {{"plans", plans()}, {"draws", draws}}).at("eager");
      if (!eager_error_in(calls).empty()) continue;
      const Run other = read_eager(calls);
      leave_out_plain_values(other, Reason::Random);
      for_each_elements(eager_, other, [&](Elements& elements, const Elements* drawn) {
        if (drawn != nullptr && drawn->bytes != elements.bytes)
          excuse_what_differs(elements, *drawn, draws == "other");
      });
    }
  }

  static void excuse_what_differs(Elements& elements, const Elements& drawn, bool is_a_cross_check) {
    elements.excuses.resize(elements.size());
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const bool is_comparable = drawn.bytes.size() == elements.bytes.size();
      if (elements.excuses[i] == Reason::Random ||
          (is_comparable && std::equal(elements.data(i), elements.data(i + 1), drawn.data(i))))
        continue;
      if (is_a_cross_check) return elements.excuses.assign(elements.size(), Reason::Random);
      elements.excuses[i] = Reason::Random;
    }
  }

  const AskAboutProgram& ask_;
  const Standard& standard_;
  TemporaryFolder folder_;  // For large tensors.
  Json calls_;              // Eager's, as they came.
  Run eager_;
  Run target_;
  std::size_t first_call_that_rounding_steers_ = SIZE_MAX;
  std::set<std::string> left_out_;  // Paths.
};

}  // namespace

Verdict check_program(const AskAboutProgram& ask, const Standard& standard, bool with_pass) {
  return ProgramCheck(ask, standard).run(with_pass);
}

void examine_failure(const AskAboutProgram& ask, const Standard& standard,
                     const std::function<void(Json request, const JudgeTrial&)>& examine) {
  ProgramCheck check(ask, standard);
  if (!check.run(/*with_pass=*/true).failed()) return;
  examine(check.request_for_a_target(), [&](const Json& calls) { return check.judge_trial(calls); });
}

Divergence first_divergence(const AskAboutProgram& ask, const Mismatch& failure) {
  if (!differs_in_values({.mismatches = {failure}})) return {};
  const console::Announcement announcement("looking for the first divergence");
  const StepScope step(Step::Target);
  const Json found = ask({{"do", "first_divergence"}}).value("divergence", Json());
  return found.is_null() ? Divergence() : found.get<Divergence>();
}

std::vector<PythonProgram::Variation> variations_of(const AskAboutProgram& ask, std::uint64_t count,
                                                    std::uint64_t seed) {
  const Json answer = ask({{"do", "variations"}, {"count", count}, {"seed", seed}});
  std::vector<PythonProgram::Variation> variations;
  for (const Json& variation : answer.at("variations")) variations.push_back({variation[0], variation[1]});
  return variations;
}

}  // namespace stridefuzz::oracle
