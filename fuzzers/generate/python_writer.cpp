#include "fuzzers/generate/python_writer.h"

#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {

std::optional<WrittenProgram> PythonWriter::write(Random& random) try {
  const Json answer = helper_.ask(
      {.file = oracle::PythonProgram::kGenerated},
      {{"do", "write_program"}, {"seed", random.next() >> 32}, {"backends_weight", backends_weight_}});
  return WrittenProgram{{answer.at("source"), oracle::PythonProgram::kGenerated},
                        answer.at("is_for_backends")};
} catch (const InputError& death) {
  console::explain("A Python program is given up: {}", death.what());
  return std::nullopt;
}

}  // namespace stridefuzz::fuzzers
