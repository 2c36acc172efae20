#pragma once

#include <deque>
#include <span>

#include "repro/reduce/reduce.h"

// A target that keeps state may fail on a case only after it has run others. This finds those others by delta
// debugging, and then reduces each case in turn. Every trial needs a clean process, so it is the slow way.
namespace stridefuzz::repro {

/// The cases that a process has checked. State is mostly set by the first or by the latest, so those are
/// kept.
class CheckedCases {
 public:
  void add(const Case& program);
  std::vector<Case> in_order() const;

 private:
  std::vector<Case> first_;
  std::deque<Case> latest_;
};

struct Sequence {
  std::vector<Case> earlier;
  Failure last;

  std::vector<Case> cases() const;
};

/// Checks the cases in turn in a clean process, and gives the verdict on the last.
using SequenceJudge = std::function<oracle::Verdict(std::span<const Case>)>;

/// Empty if the last case fails neither alone nor after all the earlier ones.
std::optional<Sequence> reduce_sequence(Sequence sequence, const SequenceJudge& judge);

}  // namespace stridefuzz::repro
