#include "oracle/python/client.h"

#include <algorithm>

#include "oracle/checks/refusals.h"
#include "oracle/python/readings.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {

CompilerClient::CompilerClient(const WorkerSettings& settings, Contract contract)
    : worker_(settings), contract_(std::move(contract)) {}

void CompilerClient::prepare(const std::vector<std::string>& sources) {
  prepared_.clear();
  worker_.send({{"do", "check_all"}, {"sources", sources}, {"file", PythonProgram().file}});
  const Json answers = worker_.reply().at("answers");
  // The answer is null for a program that has to be checked alone.
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (answers.at(i).is_null()) continue;
    if (answers[i].at("device_error") != "") die_with_helper("lost its device");
    prepared_[sources[i]] = answers[i];
  }
}

Json CompilerClient::ask_about(const PythonProgram& program, bool with_pass) {
  if (auto prepared = prepared_.extract(program.source)) return std::move(prepared.mapped());
  Json answer;
  {
    const StepScope step(Step::Eager);
    worker_.ask(with_pass ? "check" : "check_without_pass", program);
    answer = worker_.reply();
  }
  const StepScope step(flaw_of(answer.at("eager")).empty() ? Step::Target : Step::Eager);
  answer.update(worker_.reply());
  return answer;
}

Verdict CompilerClient::compare_sides(const Json& answer, const Reference* reference, const Block* fn) const {
  return compare_unless_refused(eager_run_from(answer.at("eager"), reference), run_from(answer.at("target")),
                                contract_, fn);
}

Verdict CompilerClient::judge(const PythonProgram& program, const Reference* reference, const Block* fn,
                              bool with_pass) {
  Json answer;
  try {
    answer = ask_about(program, with_pass);
  } catch (const InputError& error) {
    if (program.file != PythonProgram().file) throw;
    return Verdict::invalid(Flaw::Rejected,
                            fmt::format("this PyTorch cannot make its arguments: {}", error.what()));
  }
  const std::string device_error = answer.at("device_error");
  has_lost_its_device_ = has_lost_its_device_ || !device_error.empty();
  if (std::string flaw = flaw_of(answer.at("eager")); !flaw.empty())
    return Verdict::invalid(Flaw::Rejected, std::move(flaw));

  Verdict verdict = compare_sides(answer, reference, fn);
  if (!device_error.empty() && !verdict.failed()) {
    const std::string message = fmt::format("the device fails afterwards: {}", first_line(device_error));
    verdict = {.status = Status::Failed,
               .mismatches = {{Kind::Crash, "crash", message, gist_of(device_error), device_error}}};
  }
  verdict.feedback = answer.at("coverage").get<std::vector<std::uint64_t>>();
  if (answer.at("changed_graphs") > 0) verdict.notes.emplace_back(kPassFired);
  for (const Mismatch& mismatch : verdict.mismatches) {
    if (contains(mismatch.log, "No space left on device"))
      throw EnvironmentError("the disk is full: {}", mismatch.message);
  }
  if (verdict.failed()) verdict.mismatches.front().graphs = answer.at("story");
  if (verdict.status != Status::Agreed) return verdict;
  if (verdict.calls == 0) return {.status = Status::Refused, .reason = "Dynamo compiled none of it"};
  verdict.notes.emplace_back(answer.at("breaks") == 0 ? "compiled whole"
                                                      : "compiled in part, around graph breaks");
  return verdict;
}

std::string CompilerClient::bisect(const PythonProgram& program, const Reference& reference,
                                   const Mismatch& failure) {
  worker_.ask("bisect", program);
  for (Json answer = worker_.reply();;) {
    const StepScope step(Step::Target);  // Each trial has the whole limit.
    answer.update(worker_.reply());
    if (answer.contains("culprit")) return answer.at("culprit");
    worker_.send(!compare_sides(answer, &reference, nullptr).shows(failure));
  }
}

}  // namespace stridefuzz::oracle
