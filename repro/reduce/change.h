#pragma once

#include <string>

#include "oracle/signature/traits.h"

namespace stridefuzz::repro {

/// What an edit does, in words that are the same whatever else has been reduced meanwhile.
struct Change {
  std::string name;           // Empty if it only puts one variable in the place of another.
  bool loses_traits = false;  // It keeps the statements of `fn`, and is named by the traits that go.
};

Change change_between(const Case& from, const oracle::Traits& had, const Case& to, const oracle::Traits& has);

}  // namespace stridefuzz::repro
