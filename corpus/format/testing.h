#pragma once

// What the tests of every folder share.

#include <gmock/gmock.h>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz {

using testing::HasSubstr;

/// A case without its header, and with ';' for a line break.
inline Case brief_case(std::string_view text) {
  return parse_case("stridefuzz case 1\n" + replace_all(text, ";", "\n"), "test.case");
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

/// The message of the `Thrown` that `step` throws.
template <typename Thrown = InputError, typename Step>
std::string message_from(const Step& step) {
  try {
    step();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace stridefuzz
