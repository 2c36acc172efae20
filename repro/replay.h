#pragma once

#include "repro/summary.h"

namespace stridefuzz::repro {

struct Replayed {
  Path path;
  oracle::Verdict verdict;
  std::string known_as;  // The file in --known whose cause it has.
};

struct Replay {
  Summary summary;  // Each failing file is one finding.
  std::vector<Replayed> files;
  std::vector<std::string> errors;  // One for each file that is no case or program.
};

/// A torch target runs a Python program as it is; any other runs its import. `known` may be empty.
/// `on_file` hears of each result as it comes.
Replay replay(const std::vector<Path>& paths, const oracle::TargetOptions& target, const Path& known = {},
              const std::function<void(const Replayed&)>& on_file = {});

}  // namespace stridefuzz::repro
