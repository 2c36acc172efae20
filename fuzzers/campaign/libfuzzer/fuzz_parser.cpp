// An ordinary libFuzzer program that mutates bytes. Any text is refused with an InputError, or
// survives print and parse.
#include <cstdlib>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/campaign/libfuzzer/hooks.h"
#include "support/errors.h"

namespace {

int test_one(const std::uint8_t* data, std::size_t size) {
  using namespace stridefuzz;
  Case program;
  try {
    program = parse_case({reinterpret_cast<const char*>(data), size});
  } catch (const InputError&) {
    return 0;
  }
  if (parse_case(print_case(program)) != program) std::abort();
  return 0;
}

}  // namespace

int main(int argc, char** argv) { return LLVMFuzzerRunDriver(&argc, &argv, test_one); }
