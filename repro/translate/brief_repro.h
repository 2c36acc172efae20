#pragma once

#include "oracle/targets/target.h"

// A repro for a compiler's maintainer: the program, its inputs, and the one comparison that fails.
namespace stridefuzz::repro {

struct BriefRepro {
  std::string script;   // Like that of `export_repro`.
  std::string test;     // The same comparison as a function for pytest.
  std::string float64;  // Where the compared values are rounded: what eager gives in float64.
};

/// Empty if one comparison cannot show the failure, or if the target has no script of its own.
std::optional<BriefRepro> export_brief_repro(const Case& program, const oracle::Reference& reference,
                                             const oracle::TargetOptions& options,
                                             const oracle::Mismatch& given);

}  // namespace stridefuzz::repro
