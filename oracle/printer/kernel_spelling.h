#pragma once

#include "corpus/format/constructs.h"
#include "oracle/printer/spelling.h"

namespace stridefuzz::oracle {

struct SpelledKernel {
  std::string definition;
  std::string callee;  // It takes the helper's arguments.
};

/// A helper as a user's Triton kernel, with one lane for each element. `launch` is "" or one of kLaunchForms.
SpelledKernel spell_as_a_kernel(const Block& helper, const std::string& name, std::string_view launch,
                                Names& names);

}  // namespace stridefuzz::oracle
