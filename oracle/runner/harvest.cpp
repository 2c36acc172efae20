#include "oracle/runner/harvest.h"

#include "corpus/format/parse.h"
#include "oracle/eager/schema.h"
#include "oracle/python/worker.h"
#include "oracle/runner/supervised.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::oracle {

std::vector<HarvestedCall> harvest_calls(const TargetOptions& target) {
  const std::shared_ptr<ForkServer> server = ForkServer::of(target.python);
  // In a worker of its own, since importing the database changes PyTorch's settings.
  const auto outcome = run_once({.seconds_per_case = 600}, [&] {
    PythonWorker worker({.python = target.python});
    const console::Announcement announcement("harvesting calls of operators");
    const StepScope step(Step::Eager);
    worker.send({{"do", "harvest"}});
    return worker.reply();
  });
  if (const auto* death = std::get_if<Death>(&outcome)) throw Refusal("{}", death->mismatch.message);
  const Json& answer = std::get<Json>(outcome);
  if (answer.contains("cannot")) throw Refusal("{}", answer.value("cannot", ""));

  std::vector<HarvestedCall> calls;
  for (const Json& call : answer.at("calls")) {
    try {
      Case program = parse_case(call.at("text").get<std::string>());
      check_operators(program, "");
      calls.push_back({call.at("name"), std::move(program), call.at("is_differentiable")});
    } catch (const InputError& error) {
      console::explain("A harvested call is left out: {}", error.what());
    }
  }
  return calls;
}

}  // namespace stridefuzz::oracle
