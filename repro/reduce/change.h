#pragma once

#include <string>

#include "corpus/format/case.h"

namespace stridefuzz::repro {

/// What an edit does, in words that are the same whatever else has been reduced meanwhile.
struct Change {
  std::string name;           // Empty if it only puts one variable in the place of another.
  bool loses_traits = false;  // And keeps `fn`. Many edits of the inputs then come to the same.
};

Change change_between(const Case& from, const Case& to);

}  // namespace stridefuzz::repro
