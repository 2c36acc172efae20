#pragma once

#include "oracle/targets/target.h"

namespace stridefuzz::oracle {

/// The attributes of an adapter or of a user's backend, as docs/compilers.md lists them. The command line
/// asks Python for them once, and they then travel with the options.
struct SelfDescription {
  std::optional<std::vector<std::string>> promises;
  std::vector<std::string> declines;
  std::vector<std::string> operators;
  std::string builds_like;  // A backend of torch.compile that needs the same tools.
  std::string source;       // Of one of our adapters, for a repro.

  /// An empty one if Python has given none. The target says why as it starts.
  static SelfDescription of(const TargetOptions& options);

  bool promises_that(std::string_view promise) const;
  /// Holds the target to its promises alone, and keeps from it what it declines. Throws InputError for a word
  /// that means nothing.
  void apply_to(Description& target, const TargetOptions& options) const;
};

}  // namespace stridefuzz::oracle
