#include "oracle/client/program_check.h"

#include <algorithm>
#include <set>

#include "corpus/format/parse.h"
#include "oracle/checks/each.h"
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
constexpr std::string_view kUnrepeatable = "plain values that differ from run to run";

bool differs_in_values(const Verdict& verdict) {
  return std::ranges::any_of(verdict.mismatches, [](const Mismatch& mismatch) {
    return mismatch.kind == Kind::Values || mismatch.kind == Kind::Gradients;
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
    calls_ = observe("eager", Step::Eager).at("eager");
    if (std::string error = eager_error_in(calls_); !error.empty())
      return Verdict::invalid(Flaw::Rejected, std::move(error));
    eager_ = read_eager(calls_);
    allow_roundings(eager_);
    const Json watched = measure_rounding(0);
    if (std::optional<Verdict> ill_defined = find_hazard(watched)) return *ill_defined;
    if (watched.empty()) allow_usual_rounding(eager_);
    if (standard_.tolerance) allow_only(eager_, *standard_.tolerance);

    Json plans = Json::array();
    for (const Json& call : calls_) {
      plans.push_back({{"plan", call.at("plan")}});
      if (call.contains("undisturbed")) plans.back()["undisturbed"]["plan"] = call["undisturbed"].at("plan");
    }
    const bool draws = std::ranges::any_of(calls_, [](const Json& call) { return call.at("draws") != 0; });
    const Json answer =
        observe("target", Step::Target, {{"eager", plans}, {"draws", draws}, {"with_pass", with_pass}});
    target_ = run_from(answer.at("target"));

    Verdict verdict = compare_sides();
    if (verdict.failed()) verdict = rule_out_false_alarms(answer.at("target"), !watched.empty());
    if (depends_on_a_layout_ && !standard_.is_strict)
      verdict = with_layouts_as_a_best_effort(std::move(verdict));
    if (watched.empty()) verdict.notes.emplace_back("it could not be run in float64");
    verdict.operators = watched.value("operators", std::vector<std::string>());
    return with_circumstances(std::move(verdict), answer);
  }

 private:
  Json observe(const std::string& side, Step step, Json request = Json::object()) const {
    const console::Announcement announcement("running " + (side == "target" ? "the target" : side));
    const StepScope scope(step);
    request.update({{"do", "observe_" + side}, {"folder", folder_.path().string()}});
    return ask_(std::move(request));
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

  /// Runs the program beside its float64 shadows, and widens the allowances. Empty if that run fails.
  Json measure_rounding(int noise) {
    Json watched = observe("float64", Step::Eager, {{"plans", plans()}, {"noise", noise}});
    if (!watched.contains("eager") || !eager_error_in(watched["eager"]).empty()) return Json::object();
    const Run distances = run_from(watched["eager"]);
    allow_as_measured(eager_, distances, watched.at("number_error"));
    rounding_decides_ = rounding_decides_ || watched.at("has_decided");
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
    depends_on_a_layout_ = watched.value("exposes_a_layout", false);
    for (const Json& suspect : watched.value("suspects", Json::array())) {
      const Reference reference = reference_of_one_call(suspect[0]);
      depends_on_a_layout_ = depends_on_a_layout_ || !reference.layout_dependence.empty();
      constexpr std::array kHazards{Flaw::OverlappingDestination, Flaw::ReadWhileWritten, Flaw::RepeatedIndex,
                                    Flaw::EagerBug};
      if (std::ranges::count(kHazards, reference.flaw) == 0) continue;
      return Verdict::invalid(reference.flaw,
                              fmt::format("{}: {}: {}", suspect[1].get<std::string>(),
                                          parse_case(suspect[0].get<std::string>()).fn.statements[0].op,
                                          reference.invalid.substr(reference.invalid.rfind(": ") + 2)));
    }
    return std::nullopt;
  }

  Verdict compare_sides() {
    Verdict verdict = compare_unless_refused(eager_, target_, standard_.contract, nullptr);
    bool has_undefined = false;
    for_each_elements(eager_, {}, [&](const Elements& elements, const Elements*) {
      has_undefined = has_undefined || std::ranges::count(elements.undefined, true) > 0;
    });
    if (has_undefined)
      verdict.unchecked.emplace_back("elements that are undefined, or that rounding decides");
    verdict.unchecked.insert(verdict.unchecked.end(), unchecked_.begin(), unchecked_.end());
    return verdict;
  }

  /// Rules out each way in which a mismatch can be the program's own doing.
  Verdict rule_out_false_alarms(const Json& target_calls, bool has_float64) {
    Verdict verdict = compare_sides();
    const std::size_t last = target_.size() - 1;
    if (!target_[last].error.empty() && calls_[last].contains("backward_error"))
      return Verdict::invalid(Flaw::Rejected,
                              fmt::format("eager rejects its backward: {}",
                                          first_line(calls_[last].value("backward_error", ""))));

    const bool may_widen = has_float64 && !standard_.tolerance;
    for (int noise = 1; may_widen && noise <= kNoisyRuns && differs_in_values(verdict); ++noise) {
      measure_rounding(noise);
      verdict = compare_sides();
    }
    if (!verdict.failed() || verdict.worst().kind == Kind::Error) return verdict;
    if (rounding_decides_)
      return Verdict::invalid(Flaw::Margin, "a rounded value decides a size, or a branch in Python");

    const Json again = observe("eager", Step::Eager, {{"plans", plans()}}).at("eager");
    const Run second = read_eager(again);
    leave_out_plain_values(second, kUnrepeatable);
    const Verdict repeated = compare(eager_, without_what_is_left_out(second), standard_.contract, nullptr);
    if (repeated.failed())
      return Verdict::invalid(
          Flaw::Random,
          "two eager runs differ: " + replace_all(repeated.worst().message, "the target", "the second run"));

    for (std::size_t i = 0; i < target_.size(); ++i) {
      if (!target_calls[i].contains("draws") || calls_[i].at("draws") == target_calls[i]["draws"]) continue;
      leave_out_what_is_drawn();
      break;
    }
    target_ = without_what_is_left_out(std::move(target_));
    return compare_sides();
  }

  void leave_out_plain_values(const Run& other, std::string_view what) {
    for (std::size_t i = 0; i < std::min(eager_.size(), other.size()); ++i) {
      for (const auto& [path, value] : eager_[i].state) {
        const auto theirs = other[i].state.find(path);
        if (theirs == other[i].state.end() || checks::agree(value, theirs->second, {})) continue;
        if (path.starts_with("output") && what == kUnrepeatable) continue;  // That makes it invalid.
        left_out_.insert(path);
        unchecked_.emplace(what);
      }
    }
    eager_ = without_what_is_left_out(std::move(eager_));
  }

  Run without_what_is_left_out(Run run) const {
    for (Observation& call : run)
      std::erase_if(call.state, [&](const auto& entry) { return left_out_.contains(entry.first); });
    return run;
  }

  /// For a target that cannot be made to draw as eager does. A run with other seeds shows what depends on
  /// that.
  void leave_out_what_is_drawn() {
    constexpr std::string_view kDrawn =
        "what depends on random numbers, which the target draws in its own way";
    const Run other =
        read_eager(observe("eager", Step::Eager, {{"plans", plans()}, {"draws_anew", true}}).at("eager"));
    leave_out_plain_values(other, kDrawn);
    for_each_elements(eager_, other, [&](Elements& elements, const Elements* drawn) {
      if (drawn == nullptr || drawn->bytes == elements.bytes) return;
      elements.allowance.reset();
      elements.undefined.assign(elements.size(), true);
      unchecked_.emplace(kDrawn);
    });
  }

  const AskAboutProgram& ask_;
  const Standard& standard_;
  TemporaryFolder folder_;  // For large tensors.
  Json calls_;              // Eager's, as they came.
  Run eager_;
  Run target_;
  bool depends_on_a_layout_ = false;
  bool rounding_decides_ = false;
  std::set<std::string> left_out_;  // Paths.
  std::set<std::string> unchecked_;
};

}  // namespace

Verdict check_program(const AskAboutProgram& ask, const Standard& standard, bool with_pass) {
  return ProgramCheck(ask, standard).run(with_pass);
}

std::vector<PythonProgram::Variation> variations_of(const AskAboutProgram& ask, std::uint64_t count,
                                                    std::uint64_t seed) {
  const Json answer = ask({{"do", "variations"}, {"count", count}, {"seed", seed}});
  std::vector<PythonProgram::Variation> variations;
  for (const Json& variation : answer.at("variations")) variations.push_back({variation[0], variation[1]});
  return variations;
}

}  // namespace stridefuzz::oracle
