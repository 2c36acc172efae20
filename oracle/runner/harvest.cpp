#include "oracle/runner/harvest.h"

#include "corpus/format/parse.h"
#include "oracle/eager/schema.h"
#include "oracle/runner/runner.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

std::vector<HarvestedCall> harvest_calls(const TargetOptions& target) {
  // In a worker of its own, since importing the database changes PyTorch's settings.
  const Json answer = ask_python(target, {{"do", "harvest"}}, "harvesting calls of operators");
  if (answer.contains("cannot")) throw Refusal("{}", answer.value("cannot", ""));

  std::vector<HarvestedCall> calls;
  for (const Json& call : answer.at("calls")) {
    try {
      Case program = parse_case(call.at("text").get<std::string>());
      check_operators(program, "");
      calls.push_back({call.at("name"), std::move(program), call.at("is_differentiable"),
                       call.at("is_rejected"), call.at("falls_back")});
      for (const Json& name : call.at("dtypes")) {
        if (const std::optional<DType> dtype = dtype_named(name.get<std::string>()))
          calls.back().dtypes.push_back(*dtype);
      }
    } catch (const InputError& error) {
      console::explain("A harvested call is left out: {}", error.what());
    }
  }
  return calls;
}

}  // namespace stridefuzz::oracle
