#pragma once

#include "support/files.h"
#include "support/json.h"

namespace stridefuzz::fuzzers {

/// Runs a user's command so that each Python in it loads stridefuzz/_watch/ and passes it `settings`. The
/// package is put into `folder`. Returns the exit status, or as a shell does 128 plus the signal. Throws
/// InputError if there is no such program.
int run_watched(const std::vector<std::string>& command, const Json& settings, const Path& folder);

}  // namespace stridefuzz::fuzzers
