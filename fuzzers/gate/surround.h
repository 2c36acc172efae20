#pragma once

#include <span>
#include <string>
#include <vector>

#include "corpus/format/case.h"

// A rewrite is mostly right on the program that its author had in mind, and wrong on one beside it. These are
// the programs beside a case: each changes one thing about an input, an intermediate or a constant.
namespace stridefuzz::fuzzers {

struct Variation {
  std::string kind;  // Such as "an input transposed".
  Case program;
};

/// In the order in which they are tried.
std::vector<std::string> kinds_of_variation();

/// The valid ones, with the first of each kind in front. It runs eager, so it belongs in a supervised
/// process. `numbers` are those in the source of the pass.
std::vector<Variation> surround(const Case& given, std::span<const double> numbers = {});

}  // namespace stridefuzz::fuzzers
