#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "corpus/format/case.h"

// The programs of corpus/ are built in, so an installed program has them.
namespace stridefuzz::repro {

/// The texts below one folder, such as "seeds/", each after its path from corpus/ on.
std::vector<std::pair<std::string_view, std::string_view>> project_files(std::string_view folder);
std::vector<Case> project_cases(std::string_view folder);

}  // namespace stridefuzz::repro
