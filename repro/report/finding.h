#pragma once

#include "oracle/signature/signature.h"
#include "oracle/targets/target.h"
#include "repro/reduce/reduce.h"
#include "repro/report/title.h"
#include "support/files.h"

// What a command leaves for people: a folder for each finding, and a summary of the run.
namespace stridefuzz::repro {

/// Of finding.json, and of the layout of a finding's folder.
inline constexpr int kFindingVersion = 1;

/// One line of a summary.
struct Finding {
  enum class Status : std::uint8_t { New, Known, Flaky };
  std::string id;
  Status status = Status::New;
  oracle::Kind kind = oracle::Kind::Error;
  std::string title;
  std::string message;
  std::string stage;
  std::uint64_t count = 1;
  std::size_t statements = 0;  // Or the lines of a Python program.
  bool is_python = false;
  std::string case_file;
  std::string python_file;
  std::vector<oracle::Place> location;
  std::string upstream;  // The URL of a public report with its cause.
  Harm harm = Harm::SilentAndOrdinary;
  std::string builtin;  // The title of the built-in bug with its cause.
  // Of the first divergence, where that is known.
  std::string module;
  std::string operation;
};

/// All that goes into a finding's folder. A failure in the queue has only its programs and its mismatch.
struct Evidence {
  Case original;
  Failure reduced;
  std::string title;
  bool is_confirmed = true;  // Otherwise it is flaky.
  oracle::Blame blame;
  std::string python;         // repro.py
  std::string python_output;  // What it printed in a fresh process.
  std::string environment;
  Files more_files;
  std::vector<Case> earlier;  // The reduced case fails only after these.

  // Of a brief repro.
  std::string test;
  std::string float64;

  std::string release;  // On which it was seen.
  oracle::Signature signature;
  // Of the built-in bug that it is.
  std::string upstream;
  std::vector<std::string> affects;

  /// Of a program that fails only as it is. These stand in for the two cases.
  struct InPython {
    oracle::PythonProgram original;
    oracle::PythonProgram reduced;
  };
  std::optional<InPython> in_python;
  std::string command;  // What shows it again, if `replay` cannot.
};

/// Creates the folder of --out. Throws InputError if findings cannot be written there, or would land
/// elsewhere.
void prepare_out_folder(const Path& out);

/// The files of `Evidence::earlier` in a finding's folder, in their order.
std::vector<Path> earlier_cases_in(const Path& folder);
/// The command that checks a finding again, from any folder.
std::string replay_command(const Path& folder, const std::string& flags);

/// The name of `wanted` is the finding's id. If another finding has that folder, this one gets the next free
/// name.
Finding write_finding(const Path& wanted, const Evidence& evidence, const oracle::TargetOptions& target);

/// Those that are neither blank nor comments.
std::size_t lines_of_code(const oracle::PythonProgram& program);

}  // namespace stridefuzz::repro
