#include "repro/reduce/sequence.h"

#include <algorithm>

namespace stridefuzz::repro {
namespace {

/// Tries without each half of the earlier cases, then without each quarter, and so on.
void drop_needless_cases(Sequence& sequence, const SequenceJudge& judge) {
  for (auto length = std::ssize(sequence.earlier); length > 1;) {
    length = (std::min(length, std::ssize(sequence.earlier)) + 1) / 2;
    for (std::ptrdiff_t first = 0; first < std::ssize(sequence.earlier) && sequence.earlier.size() > 1;) {
      Sequence fewer = sequence;
      fewer.earlier.erase(fewer.earlier.begin() + first,
                          fewer.earlier.begin() + std::min(first + length, std::ssize(fewer.earlier)));
      if (judge(fewer.cases()).fails_as(sequence.last.mismatch)) {
        sequence = std::move(fewer);
      } else {
        first += length;
      }
    }
  }
}

Failure reduced_at(std::size_t place, const Sequence& sequence, const SequenceJudge& judge) {
  std::vector<Case> cases = sequence.cases();
  Reduction reduction({cases[place], sequence.last.mismatch}, [&](const Case& candidate) {
    cases[place] = candidate;
    return judge(cases);
  });
  reduction.run_all();
  return reduction.best();
}

}  // namespace

void CheckedCases::add(const Case& program) {
  constexpr std::size_t kKeptAtEachEnd = 300;
  if (first_.size() < kKeptAtEachEnd) return first_.push_back(program);
  if (latest_.size() == kKeptAtEachEnd) latest_.pop_front();
  latest_.push_back(program);
}

std::vector<Case> CheckedCases::in_order() const {
  std::vector<Case> cases = first_;
  cases.insert(cases.end(), latest_.begin(), latest_.end());
  return cases;
}

std::vector<Case> Sequence::cases() const {
  std::vector<Case> all = earlier;
  all.push_back(last.program);
  return all;
}

std::optional<Sequence> reduce_sequence(Sequence sequence, const SequenceJudge& judge) {
  constexpr std::size_t kMostToReduce = 3;
  oracle::Verdict verdict = judge(std::span(&sequence.last.program, 1));
  if (verdict.failed()) sequence.earlier.clear();
  if (!sequence.earlier.empty()) verdict = judge(sequence.cases());
  if (!verdict.failed()) return std::nullopt;
  sequence.last.mismatch = verdict.worst();
  // Each trial that hangs would take the whole limit.
  if (verdict.worst().kind == oracle::Kind::Timeout) return sequence;

  drop_needless_cases(sequence, judge);
  sequence.last = reduced_at(sequence.earlier.size(), sequence, judge);
  for (std::size_t place = 0; place < sequence.earlier.size() && place < kMostToReduce; ++place)
    sequence.earlier[place] = reduced_at(place, sequence, judge).program;
  return sequence;
}

}  // namespace stridefuzz::repro
