#pragma once

#include "corpus/format/case.h"
#include "oracle/targets/options.h"

namespace stridefuzz::oracle {

/// A call of one overload, of a module, or of one of Inductor's patterns. Its `fn` returns the results that
/// users get to see. Its one call has a `tensor` with data for each parameter, in order.
struct HarvestedCall {
  std::string name;  // Of the operator or the pattern.
  Case program;
  bool is_differentiable = false;
  bool is_rejected = false;   // Eager raises, and so must a compiler.
  bool falls_back = false;    // Inductor only calls eager's kernel.
  std::vector<DType> dtypes;  // In which it works too.
};

/// From the tests' database of the PyTorch under test, as oracle/python/stridefuzz/_generate/harvest.py reads
/// it. Calls that this LibTorch does not know are left out. Throws Refusal if that PyTorch cannot give any.
std::vector<HarvestedCall> harvest_calls(const TargetOptions& target);

}  // namespace stridefuzz::oracle
