#pragma once

#include <array>
#include <map>
#include <set>

#include "oracle/runner/wire.h"
#include "repro/report/finding.h"
#include "support/json.h"

namespace stridefuzz::repro {

/// What a command that checks cases has to say at the end.
struct Summary {
  using Counts = std::map<std::string, std::uint64_t, std::less<>>;

  std::array<std::uint64_t, oracle::kStatusNames.size()> statuses{};  // Indexed by oracle::Status.
  Counts operators;                                                   // Checked cases whose `fn` has each.
  Counts features;
  Counts refused_operators;  // And refused cases likewise.
  Counts refused_features;
  Counts refusals;
  Counts invalid_codes;
  Counts unchecked;  // Cases in which something was not checked, by what that was.
  Counts dropped;    // Statements that the generator tried and left out, by reason.
  Counts notes;
  Counts generated;         // Cases for which Inductor has generated each kind of code.
  std::uint64_t calls = 0;  // Those that were compared.
  oracle::Compared compared;
  std::set<std::uint64_t> reached;  // Feedback that a campaign had not had before.
  std::set<std::uint64_t> covered;  // The items of its plan that it has checked.
  /// For each kind of item, how many have been checked, also by earlier campaigns, and how many there are.
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> plan;
  std::vector<Finding> findings;
  std::vector<std::string> samples;  // In a gate, a few of the cases that have met the change and agreed.
  std::uint64_t pending = 0;         // Failures that still wait for triage.
  bool has_new_pending = false;      // One of them repeats in a clean process, and nothing explains it.

  std::uint64_t count(oracle::Status status) const { return statuses[static_cast<int>(status)]; }
  std::uint64_t cases() const;
  std::uint64_t agreed() const { return count(oracle::Status::Agreed); }
  std::uint64_t checked() const {
    return agreed() + count(oracle::Status::Screened) + count(oracle::Status::Failed);
  }
  /// Whether the command exits with 1.
  bool has_news() const;
  /// The most harmful first.
  std::vector<Finding> findings_that_are(Finding::Status status) const;

  /// `fn` is null for a Python program that did not import.
  void record(const oracle::Verdict& verdict, const Block* fn);
  /// For a case that has been recorded as screened, or else as agreed, and then checked with real code.
  void revise(bool was_screened, const oracle::Verdict& verdict) {
    --statuses[static_cast<int>(was_screened ? oracle::Status::Screened : oracle::Status::Agreed)];
    ++statuses[static_cast<int>(verdict.status)];
    for (const std::string& code : verdict.generated) ++generated[code];
  }
  /// A finding whose id is there already adds its count, and its details if it has any. A flaky one gives
  /// way.
  void add(const Finding& finding);
  void merge(const Summary& other);
};

/// `cases`, and how many have each verdict.
Json counts_json(const Summary& summary);
Json plan_json(const Summary& summary);
/// The object of --json. The gate and the nightly report add their own keys to it.
Json report_json(const Summary& summary);

// summary_text.cpp
/// Such as "9 agreed, 1 failed, 0 refused, 0 invalid".
std::string verdicts_text(const Summary& summary);
/// Such as "12% of 800 pairs of ingredients", from `plan_json`.
std::string plan_text(const Json& plan);
/// A line for each thing that limits what the counts are worth.
std::string caveats_text(const Summary& summary);
/// One line with the counts, and then the caveats.
std::string counts_text(const Summary& summary);
/// The end of a search. It fits on a screen, unless `verbose` adds the tables and lists every finding.
/// `flags` are those that `triage` needs to finish what is pending.
std::string closing_text(const Summary& summary, const Path& out, const std::string& flags, bool verbose);

// Between our own processes.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, id, status, kind, title, message, stage, count, statements,
                                   is_python, case_file, python_file, location, upstream, harm, builtin,
                                   module, operation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, statuses, operators, features, refused_operators,
                                   refused_features, refusals, generated, invalid_codes, unchecked, dropped,
                                   calls, compared, notes, reached, covered, plan, findings, samples, pending,
                                   has_new_pending)

}  // namespace stridefuzz::repro
