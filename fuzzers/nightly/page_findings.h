#pragma once

#include "fuzzers/nightly/html.h"

namespace stridefuzz::fuzzers {

struct FindingsPart {
  Html body;
  std::string style;  // The rules by which its filters work, since the page has no script.
};

/// The findings of a night by location, the most urgent first, below the filters.
FindingsPart findings_part_of(const Json& night);

}  // namespace stridefuzz::fuzzers
