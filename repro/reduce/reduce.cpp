#include "repro/reduce/reduce.h"

#include "corpus/format/print.h"
#include "repro/reduce/change.h"

namespace stridefuzz::repro {

Reduction::Reduction(Failure failure, Judge judge, std::function<bool(const Failure&)> should_stop)
    : best_(std::move(failure)), judge_(std::move(judge)), should_stop_(std::move(should_stop)) {
  const oracle::EagerRun eager = oracle::run_in_eager(best_.program);
  complexity_ = complexity_of(best_.program, eager.reference);
  traits_ = eager.traits;
  specimen_ = {best_.program, oracle::run_for_variables(best_.program)};
}

Reduction::Outcome Reduction::try_candidate(Case candidate) {
  if (!tried_.insert(print_case(candidate)).second) return Outcome::Unchecked;
  stopped_ = stopped_ || (should_stop_ && should_stop_(best_));
  if (stopped_) return Outcome::Unchecked;
  const oracle::Verdict verdict = judge_(candidate);
  if (verdict.status == oracle::Status::Invalid) return Outcome::Unchecked;
  if (!verdict.fails_as(best_.mismatch)) return Outcome::Passes;
  best_ = {std::move(candidate), verdict.worst()};
  specimen_ = {best_.program, oracle::run_for_variables(best_.program)};
  return Outcome::Kept;
}

bool Reduction::propose(const Edit& edit) {
  constexpr int kTriesToLoseATrait = 3;  // The first may have changed a size that matters, too.
  std::optional<Case> candidate = edited(best_.program, edit);
  if (!candidate) return false;
  const oracle::EagerRun eager = oracle::run_in_eager(*candidate);
  const std::int64_t complexity = complexity_of(*candidate, eager.reference);
  if (complexity >= complexity_) return false;
  const Change change = change_between(best_.program, traits_, *candidate, eager.traits);
  const auto misses = new_misses_.find(change.name);
  const bool is_tried_out =
      change.loses_traits && misses != new_misses_.end() && misses->second >= kTriesToLoseATrait;
  if (is_tried_out || misses_.contains(change.name)) return false;

  const Outcome outcome = try_candidate(std::move(*candidate));
  if (outcome == Outcome::Passes && !change.name.empty()) ++new_misses_[change.name];
  if (outcome == Outcome::Kept) std::tie(complexity_, traits_) = std::tie(complexity, eager.traits);
  return outcome == Outcome::Kept;
}

void Reduction::run_once(Step step) {
  std::vector<Edit> edits = step(specimen_);
  for (std::size_t i = 0; i < edits.size() && !stopped_;) {
    if (propose(edits[i])) {
      edits = step(specimen_);
    } else {
      ++i;
    }
  }
}

bool Reduction::run(std::span<const Step> steps) {
  const std::int64_t at_first = complexity_;
  for (std::int64_t before = complexity_ + 1; complexity_ < before;) {
    before = complexity_;
    for (const Step step : steps) run_once(step);
    for (const auto& [change, count] : std::exchange(new_misses_, {})) misses_.insert(change);
  }
  return complexity_ < at_first;
}

void Reduction::run_all() {
  // The mismatch names its call and its output, and a case may be several programs in one.
  const oracle::Mismatch at_first = best_.mismatch;
  const std::string subject = at_first.subjects.empty() ? "" : at_first.subjects[0];
  propose([&](Case& c) {
    if (at_first.call < c.calls.size() && c.calls[at_first.call].is_spare)
      (c.calls = {Block(c.calls[at_first.call])})[0].is_spare = false;
    for (std::size_t i = c.fn.returns.size(); i-- > 0;) {
      if (subject.starts_with("output ") && subject != fmt::format("output {}", i)) drop_return(c, i);
    }
    drop_unused_statements(c.fn);
  });
  for (bool progress = true; progress;) {
    run(removing_steps());
    progress = run(input_steps());
    progress = run(operator_steps()) || progress;
    if (progress) continue;
    misses_.clear();
    progress = run(removing_steps());
  }
}

void Reduction::respell(Spelling preferred) {
  const std::size_t count = best_.program.fn.statements.size();
  const auto respelled = [&](std::size_t first, std::size_t last) {
    Case candidate = best_.program;
    for (std::size_t i = first; i < last; ++i) candidate.fn.statements[i].spelling = preferred;
    return candidate == best_.program || try_candidate(std::move(candidate)) == Outcome::Kept;
  };
  if (respelled(0, count)) return;
  for (std::size_t i = 0; i < count; ++i) respelled(i, i + 1);
}

std::vector<Case> smaller_cases(const Case& program, std::span<const Step> steps) {
  std::vector<Case> cases;
  std::unordered_set<std::string> seen{print_case(program)};
  const std::int64_t complexity = complexity_of(program, oracle::run_in_eager(program).reference);
  const Specimen specimen{program, oracle::run_for_variables(program)};
  for (const Step step : steps) {
    for (const Edit& edit : step(specimen)) {
      std::optional<Case> smaller = edited(program, edit);
      if (!smaller || !seen.insert(print_case(*smaller)).second) continue;
      const oracle::Reference reference = oracle::run_in_eager(*smaller).reference;
      if (reference.invalid.empty() && complexity_of(*smaller, reference) < complexity)
        cases.push_back(std::move(*smaller));
    }
  }
  return cases;
}

}  // namespace stridefuzz::repro
