#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "oracle/eager/invalid_code.h"
#include "oracle/eager/reason.h"
#include "oracle/validity/features.h"

namespace stridefuzz::oracle {

/// Worst first.
enum class Kind : std::uint8_t {
  Crash,
  Values,
  Gradients,
  Shape,
  Aliasing,
  ViewNess,
  RequiresGrad,
  Error,
  Timeout,
  Version,
  Strides,
  Accepts  // It returns a result where eager rejects the arguments.
};

inline constexpr std::array<std::string_view, 12> kKindNames{
    "crash",         "values", "gradients", "shape",   "aliasing", "view-ness",
    "requires-grad", "error",  "timeout",   "version", "strides",  "accepts"};

inline std::string_view format_as(Kind kind) { return kKindNames[static_cast<int>(kind)]; }

inline std::optional<Kind> kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  return found == kKindNames.end() ? std::nullopt
                                   : std::optional(static_cast<Kind>(found - kKindNames.begin()));
}

/// Whether the user would get no sign of it.
inline bool is_silent(Kind kind) {
  return kind != Kind::Crash && kind != Kind::Error && kind != Kind::Timeout;
}

struct Mismatch {
  Kind kind = Kind::Error;
  std::string check;
  std::string message;  // One sentence, with both sides' values.
  /// For a crash or an error, what was said, without the parts that vary from case to case.
  std::string fingerprint;
  std::string log;  // What the target printed, or its traceback.

  std::string graphs;  // Before and after the pass that is gated.

  std::string picture;  // As picture.h makes it. Only the worst mismatch has one.

  std::size_t call = 0;
  /// What the message is about, in its order: "input 0", "output 1", "the storage of input 0" and so on.
  std::vector<std::string> subjects;

  std::vector<std::string> generated;  // As in its verdict.

  bool is_eagers = false;  // The program's own kernel has a fault, so nothing was compiled.

  /// A reduction keeps this the same.
  bool is_same_failure(const Mismatch& other) const {
    return kind == other.kind && fingerprint == other.fingerprint;
  }
};

enum class Status : std::uint8_t { Agreed, Failed, Refused, Invalid, Inconclusive, Screened };

inline constexpr std::array<std::string_view, 6> kStatusNames{"agreed",  "failed",       "refused",
                                                              "invalid", "inconclusive", "screened"};

inline std::string_view format_as(Status status) { return kStatusNames[static_cast<int>(status)]; }

// Notes.
inline constexpr std::string_view kPassFired = "the pass changed the graph";
inline constexpr std::string_view kReachedRareLine = "it reached a line of the change that few cases reach";
inline constexpr std::string_view kDeathDidNotRepeat = "a crash or a hang did not happen again";

/// Why a target is taken to refuse a case.
inline constexpr std::string_view kErrorsAreSkipped = "it raises, and the check on errors is off";
/// The prefix of a reason for refusing. An operator follows, or whatever else the compiler has named.
inline constexpr std::string_view kUnsupported = "unsupported: ";
/// Why a gate refuses a case.
inline constexpr std::string_view kFailsWithoutTheChange = "it fails without the change too";

/// How much was found equal.
struct Compared {
  std::uint64_t tensors = 0;
  std::uint64_t elements = 0;

  void add(const Compared& more) { *this = {tensors + more.tensors, elements + more.elements}; }
};

/// The records of a check, and what follows from them. Only `decided` in evidence.h says that they agree.
struct Verdict {
  Status status = Status::Inconclusive;
  std::string reason;                // Why it was refused or is invalid.
  std::vector<Mismatch> mismatches;  // Of a failed case, worst first, one for each check at most.
  std::vector<std::string> notes;    // Things worth counting that are no finding.
  Features features;
  /// Hashes of what the case reached. A new one makes it worth mutating.
  std::vector<std::uint64_t> feedback;
  InvalidCode invalid_code = InvalidCode::None;  // Of an invalid case.
  std::size_t calls = 0;                         // Those that were compared.
  Compared compared;
  std::vector<Omission> omissions;
  bool is_screened = false;            // It ran on a stand-in, which generates no code.
  std::vector<std::string> operators;  // Those that a Python program has called.
  std::vector<std::string> generated;  // The kinds of code that Inductor has generated for it.

  static Verdict invalid(InvalidCode why, std::string what) {
    return {.status = Status::Invalid, .reason = std::move(what), .invalid_code = why};
  }

  bool pass_fired() const { return std::ranges::count(notes, kPassFired) > 0; }
  /// Whether a gate should look for more cases like this one.
  bool meets_the_change() const { return pass_fired() || std::ranges::count(notes, kReachedRareLine) > 0; }
  bool agreed() const { return status == Status::Agreed; }
  /// Whether the target, or a stand-in for it, ran the program and nothing was seen to differ.
  bool shows_no_difference() const {
    return agreed() || status == Status::Screened || status == Status::Inconclusive;
  }
  bool failed() const { return status == Status::Failed; }
  const Mismatch& worst() const { return mismatches.front(); }
  /// `fails_as` looks only at the worst mismatch, and `shows` at all of them.
  bool fails_as(const Mismatch& failure) const { return failed() && worst().is_same_failure(failure); }
  bool shows(const Mismatch& failure) const {
    return std::ranges::any_of(mismatches, [&](const Mismatch& own) { return own.is_same_failure(failure); });
  }
};

/// What the sanitizer of a simulated GPU has raised. A real one would mostly go on, with wrong values.
Mismatch kernel_fault(const std::string& kind, std::string_view error);

/// The first line of a message, without its numbers, operators, dtypes, quoted names and bracketed lists.
std::string fingerprint_of(std::string_view message);

}  // namespace stridefuzz::oracle
