#pragma once

#include <unordered_set>

#include "fuzzers/generate/inputs.h"
#include "oracle/checks/verdict.h"

// More calls for what a case has compiled: other values, offsets, sizes and overlaps, which its guards may
// well accept. A compilation costs far more than a call, and only such a call can show that a guard is
// missing.
namespace stridefuzz::fuzzers {

/// Adds a few to the case, each valid.
void add_spare_calls(Random& random, Case& program);

/// For a target in this process, which can be asked about each. No call comes twice, and eager may reject
/// any.
class SpareCalls {
 public:
  /// The cheaper a call of `program` is, the more there are.
  SpareCalls(std::uint64_t seed, const Case& program, const oracle::Verdict& verdict);

  struct Call {
    Block block;
    std::string text;
    /// False if only its values are new, and no size or branch depends on them.
    bool may_fail_a_guard = true;
  };
  std::optional<Call> next();
  /// The guards have accepted it, so later ones may start from it.
  void learn_from(Block call) { models_.push_back(std::move(call)); }

 private:
  Call propose();

  Random random_;
  bool is_dynamic_;
  bool has_guards_on_values_;
  int tries_left_;
  std::vector<Block> models_;
  std::optional<InputKinds> kinds_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace stridefuzz::fuzzers
