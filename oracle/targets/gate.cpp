#include "oracle/targets/gate.h"

#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {

std::optional<Verdict> Gate::excuse(const Case& program, const Reference& reference) {
  const Verdict before = without_change(program, reference);
  if (before.status == Status::Agreed) return std::nullopt;
  return before.failed() ? Verdict{.status = Status::Refused, .reason = std::string(kFailsWithoutTheChange)}
                         : before;
}

Verdict Gate::judge(const Case& program, const Reference& reference) {
  Verdict verdict = with_change(program, reference);
  if (verdict.pass_fired()) {
    for (const Statement& statement : program.fn.statements)
      verdict.feedback.push_back(stable_hash(statement.name()) >> 16);
  }
  return verdict;
}

Description gated(Description target, const TargetOptions& options,
                  std::function<std::unique_ptr<Target>()> start) {
  if (!options.pass.empty() && !options.baseline_python.empty())
    throw InputError("a gate has either --pass or --baseline-python");
  if (options.pass.ends_with(".py")) throw InputError("name the function too: --pass {}:NAME", options.pass);
  target.start = std::move(start);
  target.takes_a_gate = true;
  target.takes_python_programs = false;
  target.merge_target.clear();  // A merge would miss what the change adds.
  target.earlier_stage.reset();
  target.locate = [pass = options.pass](const Experiments&) {
    return Blame{pass.empty() ? "what differs from the baseline" : "the pass " + pass};
  };
  return target;
}

}  // namespace stridefuzz::oracle
