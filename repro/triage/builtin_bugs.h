#pragma once

#include <functional>

#include "oracle/targets/registry.h"
#include "repro/triage/causes.h"

namespace stridefuzz::repro {

/// A program of corpus/pytorch/, corpus/python/ or corpus/compilers/, with what its notes say.
struct BuiltinBug {
  std::string file;
  Case program;
  std::optional<oracle::PythonProgram> python;  // In the place of a case.
  std::string title;
  std::string upstream;
  std::vector<std::string> affects;
  std::string location;
  std::string recipe;          // The generator's, if one tells this bug's story.
  std::string caveat;          // What PyTorch warns against, if the case does that.
  bool is_variant = false;     // Another way to meet a listed bug, whose title and report it has.
  bool joins_unaided = false;  // A variant whose keys meet its bug's, so that it is only test data.
  /// How it fails on each target of the pinned release, by the note "Expect". The note "Kind" is for a bug
  /// that only other releases have, and stands under "".
  std::multimap<std::string, oracle::Kind> failures;
  oracle::Kind kind = oracle::Kind::Values;  // On the first compiler that has it.

  oracle::Traits traits() const;
};

std::vector<BuiltinBug> builtin_bugs(std::string_view folder);

/// Recognises a reduced failure as one of those. Signing them all would take minutes, so each waits for a
/// failure that its traits could explain.
class BuiltinBugs {
 public:
  BuiltinBugs(const oracle::Description& target, std::string release);

  /// `sign` gives a bug's signature on the target, or nothing if it does not fail there.
  const BuiltinBug* explanation(const Signature& failure,
                                const std::function<std::optional<Signature>(const BuiltinBug&)>& sign);

 private:
  bool counts(const BuiltinBug& bug, const Signature& signature) const;

  std::set<std::string> folders_;
  std::string release_;
  std::map<std::string, BuiltinBug> bugs_;          // By file.
  std::map<std::string, oracle::Traits> unsigned_;  // Likewise.
  std::vector<Cause> signed_;
};

}  // namespace stridefuzz::repro
