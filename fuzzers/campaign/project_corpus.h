#pragma once

#include <string_view>
#include <vector>

#include "corpus/format/case.h"

namespace stridefuzz::fuzzers {

/// The cases below one folder of corpus/, such as "seeds/". They are built in, so an installed program has
/// them.
std::vector<Case> project_cases(std::string_view folder);

}  // namespace stridefuzz::fuzzers
