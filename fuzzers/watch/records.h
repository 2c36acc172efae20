#pragma once

#include "oracle/checks/blame.h"
#include "oracle/checks/verdict.h"
#include "support/files.h"

// What the watched processes have left, as stridefuzz/_watch/ledger.py writes it.
namespace stridefuzz::fuzzers {

struct WatchedFailure {
  oracle::Mismatch mismatch;
  oracle::Divergence divergence;
  std::string target;                // Its backend, or "" if that has no name.
  std::vector<std::string> options;  // Of Inductor, as KEY=VALUE.
  std::string test;                  // During which pytest saw it.
};

/// The graphs that begin at one line, or a compiled function as a whole, in all processes of one rank.
struct Region {
  std::string name;
  std::string place;
  bool is_a_graph = true;
  std::optional<int> rank;
  std::uint64_t compilations = 0;
  std::uint64_t calls = 0;
  std::uint64_t checked = 0;
  std::uint64_t with_gradients = 0;
  oracle::Compared compared;
  std::map<std::pair<std::string, std::string>, std::uint64_t> unchecked;  // Calls, by reason and subject.
  std::vector<WatchedFailure> failures;

  oracle::Verdict verdict(const std::vector<std::string>& accepted) const;
};

/// A graph with its real inputs, as a Python program.
struct SavedGraph {
  Path file;
  std::string python;
  std::string name;
  std::string place;
};

struct Records {
  std::vector<Region> regions;
  std::vector<SavedGraph> graphs;
  std::string release;
  std::vector<std::string> errors;  // Of Pythons that could not be watched.
};

Records read_records(const Path& folder);

}  // namespace stridefuzz::fuzzers
