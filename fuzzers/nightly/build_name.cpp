#include "fuzzers/nightly/build_name.h"

#include "support/version.h"

namespace stridefuzz::fuzzers {

std::string build_name() {
  return std::string(kVersion) + "+" +
#include "source_digest.inc"
      ;
}

}  // namespace stridefuzz::fuzzers
