#pragma once

#include "oracle/targets/target.h"
#include "repro/reduce.h"
#include "support/files.h"

namespace stridefuzz::repro {

/// Of finding.json, and of the layout of a finding's folder.
inline constexpr int kFindingVersion = 1;

/// One line of a summary.
struct Finding {
  enum class Standing : std::uint8_t { New, Known, Flaky };
  std::string id;
  Standing standing = Standing::New;
  oracle::Kind kind = oracle::Kind::Error;
  std::string title;
  std::string message;
  std::string stage;
  std::uint64_t count = 1;
  std::size_t statements = 0;
  std::string case_file;
  std::string python_file;
};

/// Where the fault lies.
struct Blame {
  std::string stage;
  std::optional<bool> stock_fails_too;                 // Only for a user's backend.
  std::vector<std::pair<std::string, bool>> ablation;  // Other backends, and whether each fails.
};

/// All that goes into a finding's folder.
struct Evidence {
  Case original;
  Failure reduced;
  Blame blame;
  std::string python;         // repro.py
  std::string python_output;  // What it printed in a fresh process.
  std::string environment;
};

std::string title_of(const Failure& failure);

/// Fills `folder`, and sets the finding's paths.
void write_finding(const Path& folder, Finding& finding, const Evidence& evidence,
                   const oracle::TargetOptions& target);

/// The flags that select this target again, each safe for a shell.
std::string target_flags(const oracle::TargetOptions& target);

}  // namespace stridefuzz::repro
