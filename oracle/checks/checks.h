#pragma once

#include <span>

#include "oracle/checks/verdict.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::oracle {

/// One call on both sides, with as many inputs and outputs on each.
struct Sides {
  const Observation& eager;
  const Observation& target;
  const Block* fn;                            // For names. Null for a Python program that did not import.
  mutable std::vector<std::string> subjects;  // What has been named, for Mismatch::subjects.

  std::size_t inputs() const { return eager.inputs.size(); }
  std::size_t handles() const { return eager.handles(); }
  /// "input 0 (x)", "output 1 (y, line 5)" or "the base of ...".
  std::string name(std::size_t place) const;
  /// "the storage that input 0 (x) came with".
  std::string storage_name(std::size_t input) const;
  /// Where the statements that carry annotations stand, in brackets, or "" when there are none.
  std::string annotated_statements() const;
};

/// What differs, in a sentence.
using Difference = std::optional<std::string>;

struct Check {
  std::string_view name;
  Kind kind;
  Difference (*run)(const Sides&);  // Null for "errors" and "rejections", which are about a call that raises.
};

/// Worst kind first.
std::span<const Check> all_checks();

/// What a target is held to, by the names of checks. Any other check is not run.
struct Contract {
  std::vector<std::string> promised;
  std::vector<std::string> best_effort;  // A miss is only noted.
  std::vector<std::string> accepted;     // The paths and the reasons that the user can do without.

  bool promises(std::string_view check) const { return std::ranges::find(promised, check) != promised.end(); }

  static Contract everything();
  /// Turns the best efforts into promises.
  void tighten();
  /// Throws InputError for a name that no check has.
  void drop(const std::vector<std::string>& names);
};

/// Runs the contract's checks on every call.
Verdict compare(const Run& eager, const Run& target, const Contract& contract, const Block* fn);

}  // namespace stridefuzz::oracle
