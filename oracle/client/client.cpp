#include "oracle/client/client.h"

#include "oracle/checks/refusals.h"
#include "oracle/client/readings.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

bool has_lost_its_device(const Json& answer) { return !answer.at("device_error").get<std::string>().empty(); }

Json with_inquiry(Json request, const Inquiry& inquiry) {
  request.update({{"wants_workarounds", inquiry.wants_workarounds},
                  {"wants_places", inquiry.wants_places},
                  {"blamed", inquiry.blamed}});
  return request;
}

/// Another release may have a derivative that the reference lacks. Its bounds then say nothing of the
/// backward.
bool differentiates_otherwise(const Run& eager, const Run& reference) {
  for (std::size_t call = 0; call < std::min(eager.size(), reference.size()); ++call) {
    const std::size_t handles = std::min(eager[call].handles(), reference[call].handles());
    for (std::size_t place = 0; place < handles; ++place) {
      if (eager[call].tensors[place].requires_grad && !reference[call].tensors[place].requires_grad)
        return true;
    }
  }
  return false;
}

}  // namespace

CompilerClient::CompilerClient(const WorkerSettings& settings, Standard standard)
    : worker_(settings), standard_(std::move(standard)), is_on_the_cpu_(settings.device == "cpu") {}

void CompilerClient::prepare(const std::vector<std::string>& sources) {
  prepared_.clear();
  worker_.send({{"do", "check_all"}, {"sources", sources}, {"file", PythonProgram().file}});
  const Json answers = worker_.reply().at("answers");
  // The answer is null for a program that has to be checked alone.
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (answers.at(i).is_null()) continue;
    if (has_lost_its_device(answers[i])) die_with_helper("lost its device");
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
  const StepScope step(eager_error_in(answer.at("eager")).empty() ? Step::Target : Step::Eager);
  answer.update(worker_.reply());
  return answer;
}

Verdict CompilerClient::compare_sides(const Json& eager_calls, const Json& calls, const Reference& reference,
                                      const Block* fn) const {
  Run eager = eager_run_from(eager_calls, reference);
  if (standard_.tolerance) allow_only(eager, *standard_.tolerance);
  return compare_unless_refused(eager, run_from(calls), standard_.contract, fn);
}

Verdict CompilerClient::judge(const PythonProgram& printed, const Reference& reference, const Block& fn,
                              bool with_pass) {
  Json answer;
  try {
    answer = ask_about(printed, with_pass);
  } catch (const InputError& error) {
    return Verdict::invalid(InvalidCode::Rejected,
                            fmt::format("this PyTorch cannot make its arguments: {}", error.what()));
  }
  is_spent_ = is_spent_ || has_lost_its_device(answer);
  if (std::string error = eager_error_in(answer.at("eager")); !error.empty())
    return Verdict::invalid(InvalidCode::Rejected, std::move(error));
  if (const std::string how = is_on_the_cpu_ ? "" : difference_from_the_cpu(answer.at("eager"), reference);
      !how.empty())
    return Verdict::invalid(InvalidCode::Device, unlike_the_cpu(how));
  const auto verdict_on = [&](const Json& calls) {
    return compare_sides(answer.at("eager"), calls, reference, &fn);
  };
  const Verdict verdict = over_all_tunings(answer, verdict_on);
  if (verdict.failed() && differentiates_otherwise(run_from(answer.at("eager")), reference.run))
    return judge(printed, with_pass);
  return with_details(verdict, answer);
}

AskAboutProgram CompilerClient::asking_about(const PythonProgram& program) {
  return [this, &program](Json request) {
    Json answer = worker_.ask_about(program, std::move(request));
    is_spent_ = is_spent_ || answer.contains("is_spent");
    return answer;
  };
}

Verdict CompilerClient::judge(const PythonProgram& program, bool with_pass) {
  return check_program(asking_about(program), standard_, with_pass);
}

Blame CompilerClient::locate(const PythonProgram& program, const Reference& reference,
                             const Mismatch& failure, const Inquiry& inquiry,
                             const std::vector<std::string>& neighbours) {
  const Json first =
      worker_.ask_about(program, with_inquiry({{"do", "locate"}, {"neighbours", neighbours}}, inquiry));
  return judge_trials(failure, [&](const Json& calls) {
    return compare_sides(first.at("eager"), calls, reference, nullptr);
  });
}

Blame CompilerClient::locate(const PythonProgram& program, const Mismatch& failure, const Inquiry& inquiry) {
  if (failure.is_eagers) return {.stage = "the program's own kernel"};
  if (inquiry.wants_only_the_divergence)
    return {.divergence = first_divergence(asking_about(program), failure)};
  Blame blame;
  examine_failure(asking_about(program), standard_, [&](Json request, const JudgeTrial& verdict_on) {
    request["do"] = "locate_program";
    worker_.send(with_program(with_inquiry(std::move(request), inquiry), program));
    blame = judge_trials(failure, verdict_on);
  });
  return blame;
}

Blame CompilerClient::judge_trials(const Mismatch& failure, const JudgeTrial& verdict_on) {
  Json answer;
  while (true) {
    const StepScope step(Step::Target);  // Each trial has the whole limit.
    answer = worker_.reply();
    if (answer.contains("stage")) break;
    const Verdict verdict = verdict_on(answer.at("target"));
    worker_.send(verdict.shows(failure) ? "same" : verdict.shows_no_difference() ? "agreed" : "other");
  }
  const std::map<std::string, Granularity> granularities{
      {"stage", Granularity::Stage}, {"pass", Granularity::Pass}, {"function", Granularity::Function}};
  return {.stage = answer.at("stage"),
          .granularity = granularities.at(answer.at("granularity")),
          .is_before_the_backend = answer.at("is_before_the_backend"),
          .workarounds = answer.at("workarounds"),
          .culprit = answer.at("culprit"),
          .location = answer.at("location"),
          .graphs = answer.at("graphs")};
}

std::vector<std::pair<std::string, std::string>> CompilerClient::graphs_of(const PythonProgram& program) {
  return worker_.ask_about(program, {{"do", "graphs"}}).at("graphs");
}

Json CompilerClient::compare_code_with(CompilerClient& baseline) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "code";
  baseline.worker_.send({{"do", "save_code"}, {"to", file}});
  baseline.worker_.reply();
  worker_.send({{"do", "compare_code"}, {"with", file}});
  return worker_.reply().at("watched");
}

}  // namespace stridefuzz::oracle
