#pragma once

#include <span>

#include "oracle/runner/eager_run.h"
#include "repro/reduce/surgery.h"

// What a reduction tries. A step only proposes: it need not know whether an edit makes sense.
namespace stridefuzz::repro {

/// A case, with what eager has shown of it.
struct Specimen : Case {
  std::vector<std::vector<oracle::Variable>> variables;  // For each call.
};

/// The boldest edits come first.
using Step = std::vector<Edit> (*)(const Specimen&);

/// These take statements, calls, inputs and outputs away.
std::span<const Step> removing_steps();
/// These put plainer operators in the place of others.
std::span<const Step> operator_steps();
/// These make the inputs plainer: layouts, aliasing, sizes, dtypes and gradients.
std::span<const Step> input_steps();

// The removing steps for what format 2 adds.
std::vector<Edit> drop_surroundings(const Specimen& program);
std::vector<Edit> inline_helpers(const Specimen& program);
/// Takes parameters and results from them.
std::vector<Edit> narrow_helpers(const Specimen& program);

/// Only an edit that lowers this is tried, so a reduction ends.
std::int64_t complexity_of(const Case& program, const oracle::Reference& reference);

}  // namespace stridefuzz::repro
