#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "corpus/format/case.h"
#include "oracle/runner/harvest.h"
#include "oracle/targets/target.h"

namespace stridefuzz::fuzzers {

/// What the user lets into generated cases. An empty list of allowed names allows all.
struct Filter {
  std::vector<std::string> allowed_operators;  // "add_.Scalar", "add_", or "add" for every form.
  std::vector<std::string> denied_operators;
  std::vector<std::string> allowed_dtypes;
  std::vector<std::string> denied_dtypes;
  std::vector<std::string>
      preferred_operators;                // Operators, named likewise, that are to come up much more often.
  std::vector<double> preferred_numbers;  // Likewise for constants.
  double gradients = -1;        // The share of cases that have them; negative for the target's default.
  double constructs = -1;       // Likewise: helpers, state and the rest of what format 2 adds.
  double harvested = -1;        // Likewise: a call from PyTorch's database of operators.
  double python_programs = -1;  // Likewise: Python around the tensors, in place of a case.
  std::string dynamic;          // "on", "off" or "auto" for all cases, or "" for a mix.

  /// Then the project's own seeds make way for what the user has ruled out.
  bool is_narrowed() const {
    return gradients >= 0 || !dynamic.empty() || !allowed_operators.empty() || !denied_operators.empty() ||
           !allowed_dtypes.empty() || !denied_dtypes.empty();
  }
};

/// What generated cases may hold, and how often.
struct Policy {
  /// Throws InputError for a name that is no operator or dtype, or if nothing is left.
  explicit Policy(const oracle::TargetOptions& target = {}, Filter given = {});

  bool allows(std::string_view op) const;
  bool allows(DType dtype) const;
  bool prefers(std::string_view op) const;
  /// Fills `harvested`, if the profile has a share for that. It says so if the target's PyTorch has no calls
  /// to give.
  void harvest(const oracle::TargetOptions& target);

  Filter filter;
  std::vector<DType> dtypes;                                            // With repeats, as weights.
  oracle::Profile profile;                                              // With the user's shares.
  std::shared_ptr<const std::vector<oracle::HarvestedCall>> harvested;  // Null, or else not empty.

  /// The statements that builders have tried and left out, by reason. Copies of a policy share it.
  std::shared_ptr<std::map<std::string_view, std::uint64_t>> dropped =
      std::make_shared<decltype(dropped)::element_type>();

  // Shares of cases.
  double large = 0.02;    // Enough elements for several blocks, and for a block to reduce.
  double medium = 0.1;    // A size at the edge of a vector width or of an unrolled loop.
  double shuffled = 0.3;  // Data that is not monotonic.
  double long_programs = 0.02;
  double special = 0.04;  // Special values as data, and likewise as each constant.
  double inexact = 0.06;  // Something may round.
};

}  // namespace stridefuzz::fuzzers
