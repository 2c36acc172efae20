#pragma once

#include "oracle/checks/blame.h"
#include "oracle/checks/verdict.h"
#include "oracle/signature/traits.h"

namespace stridefuzz::oracle {

/// All that tells one cause of failures from another. It is whole only for a failure that has been reduced.
struct Signature {
  Kind kind = Kind::Error;
  std::string fingerprint;  // Of an error: its type, the function that raised it, and its message.
  Traits traits;
  /// The stage, pass or changed function at fault. Failing that, the earliest target that shows it.
  std::string place;
  Granularity granularity = Granularity::Stage;
  bool is_located = false;
  bool is_early = false;  // It lies before the backend, or in the target's earlier stage.
  std::vector<std::string> workarounds;
  std::string builtin;  // The title of the built-in bug that it is.
  std::string culprit;  // As in a Blame. Only a finding has it, so no --known case excuses by it.
};

// As a finding stores it.
void to_json(Json& json, const Signature& signature);
void from_json(const Json& json, Signature& signature);

}  // namespace stridefuzz::oracle
