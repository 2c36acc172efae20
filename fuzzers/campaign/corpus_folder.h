#pragma once

#include <optional>
#include <string>
#include <vector>
#include "oracle/targets/target.h"
#include "support/files.h"

namespace stridefuzz::fuzzers {

// A folder of cases that each reached something new.

/// Under a name that comes from the text, so that no case is there twice.
void add_to_corpus(const Path& corpus, std::string_view text);

/// Moves what is no case into `aside`, and returns why for each.
std::vector<std::string> set_broken_cases_aside(const Path& corpus, const Path& aside);

/// Removes the cases that add nothing, and then the oldest above a limit. It only deletes files, so a
/// kill loses no case that should stay. Returns why the first step failed, or "".
[[nodiscard]] std::string prune_corpus(const Path& corpus, const oracle::TargetOptions& target);

/// The name of a target follows it. libFuzzer passes on what begins with two dashes, and ignores it.
inline constexpr std::string_view kMergerFlag = "--merge-for=";

/// libFuzzer's merge starts this program again, with arguments of its own. If these are such, it runs that.
std::optional<int> run_as_merger(int argc, char** argv);

}  // namespace stridefuzz::fuzzers
