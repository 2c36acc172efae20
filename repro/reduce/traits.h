#pragma once

#include <set>
#include <string>

#include "corpus/format/case.h"

namespace stridefuzz::repro {

/// The ingredients of a case, such as "write through unfold" or "aliased-inputs". The plainest
/// operator of each role has only the general trait, which the others have too. So the traits of a
/// reduced case are what its failure needs, and any case that has them all may meet that failure.
using Traits = std::set<std::string>;

Traits traits_of(const Case& program);

/// As opposed to a feature of the case, or to what many operators have in common.
bool is_an_operator(const std::string& trait);

/// A target that gets one of these wrong fails in another way for each view or operator that comes with it.
inline constexpr std::string_view kResizeBesideAView = "a resize beside a view";
inline constexpr std::string_view kSetFromAnotherDtype = "set_ from another dtype";

}  // namespace stridefuzz::repro
