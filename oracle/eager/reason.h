#pragma once

#include <cstdint>
#include <string>

namespace stridefuzz::oracle {

/// Why something was not compared. oracle/checks/evidence.cpp has a row for each.
enum class Reason : std::uint8_t {
  None,
  // These belong to elements, and follow the data.
  Rounding,  // Decides the value, or has made its bound too wide.
  Overflow,  // It comes from an overflow or an infinity, on which two right formulas differ.
  Layout,    // It depends on the strides that eager chose for an intermediate.
  Random,
  // These belong to a call, or to a path of its state.
  NotCompiled,
  Unobservable,
  Unrepeatable,
  TooManyAliases,
  UnreachedGradient,
  RefusedBackward,
  NotInItsCase,
  Unwatchable,  // A check would change the run of a watched program.
  // These leave nothing open: there is no right result to compare with, or it is not the target's to give.
  Undefined,
  NoBackward,
  Import,
};

/// A subject that was not compared, or not all of it.
struct Omission {
  std::string subject;  // A path such as "output 0" or "net.weight.grad", or else a few words.
  Reason reason = Reason::None;
  double share = 1;  // Of its elements.
  /// The user has accepted it, or the rest of the subject is enough to tell a wrong one by.
  bool is_harmless = false;
  bool operator==(const Omission&) const = default;
};

}  // namespace stridefuzz::oracle
