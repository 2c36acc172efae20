#include "oracle/runner/runner.h"

#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "oracle/client/client.h"
#include "oracle/targets/testing.h"
#include "support/files.h"

namespace stridefuzz::oracle {
namespace {

using testing::ElementsAre;

/// A target that does `misbehave` on a case with `sin`.
TargetOptions on_sin(const std::function<void()>& misbehave, double timeout = 0) {
  TargetOptions options = tampered_engine({.before_judging = [misbehave](Case& program) {
    if (uses(program, "sin")) misbehave();
  }});
  options.timeout = timeout;
  return options;
}

/// A status, or the kind of the failure.
std::vector<std::string> outcomes(const TargetOptions& options, const std::vector<std::string>& operators) {
  std::vector<Case> batch;
  for (const std::string& op : operators) batch.push_back(case_of(op));
  std::vector<std::string> names;
  for (const Verdict& verdict : Runner(options).check(batch))
    names.emplace_back(verdict.failed() ? format_as(verdict.worst().kind) : format_as(verdict.status));
  return names;
}

void burn(double cpu_seconds) {
  const std::clock_t start = std::clock();
  while (static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC < cpu_seconds) {
  }
}

TEST(AnotherDevice, HasNoReferenceWhereItsEagerIsNotTheCpus) {
  const auto verdict_if_eager_runs = [](const std::string& op) {
    const Case program = case_of("sin");
    CompilerClient client({.device = "cpu:0", .backend = "eager"}, {.contract = {.promised = {"values"}}});
    return client.judge({print_python(case_of(op))}, observe_reference(program), program.fn, true);
  };
  EXPECT_TRUE(verdict_if_eager_runs("sin").agreed());
  EXPECT_EQ(verdict_if_eager_runs("cos").invalid_code, InvalidCode::Device);
}

TEST(Supervised, ACrashInOurCodeIsOursAtOnceOrWhereEagerMayHaveDamagedTheHeapTheSecondTime) {
  const auto crash = [](Link&) {
    const StepScope step(Step::Generating);
    std::raise(SIGSEGV);
  };
  EXPECT_THROW(Supervised({}, crash).wait(), InternalError);
  Supervised lenient({.runs_unchecked_operators = true}, crash);
  EXPECT_TRUE(std::get<Death>(lenient.wait()).is_outside_eager);
  EXPECT_THROW(lenient.wait(), InternalError);
}

TEST(Runner, ACrashAnExitAHangAndALoopEachCostOneCase) {
  const std::vector<std::string> operators{"neg", "sin", "cos"};
  EXPECT_THAT(outcomes(on_sin([] { std::raise(SIGSEGV); }), operators),
              ElementsAre("agreed", "crash", "agreed"));
  for (const int status : {0, 2, 3})
    EXPECT_THAT(outcomes(on_sin([=] { _exit(status); }), operators),
                ElementsAre("agreed", "crash", "agreed"));
  EXPECT_THAT(outcomes(on_sin(pause, 0.2), operators), ElementsAre("agreed", "timeout", "agreed"));
  EXPECT_THAT(outcomes(on_sin([] { burn(1e6); }, 0.2), operators),
              ElementsAre("agreed", "timeout", "agreed"));
}

TEST(Runner, TheTimeOfACompilerThatTheTargetStartsCounts) {
  const auto start_a_loop = [] {
    if (fork() == 0) burn(1e6);
    pause();
  };
  EXPECT_THAT(outcomes(on_sin(start_a_loop, 0.2), {"sin"}), ElementsAre("timeout"));
}

TEST(Runner, ABusyCoreMakesNoTimeout) {
  cpu_set_t all;
  cpu_set_t one;
  sched_getaffinity(0, sizeof all, &all);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  std::vector<std::unique_ptr<Child>> neighbours(15);
  for (auto& neighbour : neighbours)
    neighbour = std::make_unique<Child>([](Channel&) { return burn(1e6), 0; });

  // By the clock it takes eight times its limit.
  EXPECT_THAT(outcomes(on_sin([] { burn(0.15); }, 0.3), {"sin"}), ElementsAre("agreed"));
  for (const auto& neighbour : neighbours) neighbour->finish(0);
  sched_setaffinity(0, sizeof all, &all);
}

TEST(Runner, ATargetThatEatsMemoryHasCrashed) {
  TargetOptions options = on_sin([] {
    for (std::vector<std::string> hoard;; usleep(1000)) hoard.emplace_back(1 << 20, 'x');
  });
  options.megabytes = 100;
  EXPECT_EQ(Runner(options).check(case_of("sin")).worst().check, "memory");
}

TEST(Runner, ACaseIsNotBlamedForTheDamageOfAnEarlierOne) {
  Runner runner(tampered_engine({.before_judging = [is_damaged = false](Case& program) mutable {
    if (std::exchange(is_damaged, uses(program, "sin"))) std::abort();
  }}));
  EXPECT_EQ(runner.check(case_of("sin")).status, Status::Agreed);
  const Verdict next = runner.check(case_of("cos"));
  EXPECT_EQ(next.status, Status::Agreed);
  EXPECT_THAT(next.notes, testing::Contains(kDeathDidNotRepeat));
}

TEST(Runner, PreparingABatchHasALimitOfItsOwn) {
  const auto is_prepared = std::make_shared<bool>();
  TargetOptions options = tampered_engine({.before_judging =
                                               [=](Case&) {
                                                 if (!*is_prepared) std::abort();
                                               },
                                           .before_preparing =
                                               [=](std::span<const Case>) {
                                                 burn(0.6);
                                                 *is_prepared = true;
                                               },
                                           .batch_size = 2});
  options.timeout = 0.2;
  EXPECT_THAT(outcomes(options, {"neg", "cos"}), ElementsAre("agreed", "agreed"));
}

TEST(Runner, ACaseThatCrashesABatchIsTheOnlyOneBlamed) {
  const auto crash_on_sin = [](const Case& program) {
    if (uses(program, "sin")) std::abort();
  };
  const TargetOptions options = tampered_engine(
      {.before_judging = crash_on_sin,
       .before_preparing = [=](std::span<const Case> batch) { std::ranges::for_each(batch, crash_on_sin); },
       .batch_size = 8});
  EXPECT_THAT(outcomes(options, {"neg", "cos", "abs", "sin", "exp"}),
              ElementsAre("agreed", "agreed", "agreed", "crash", "agreed"));
}

TEST(Runner, ATargetWhoseDeviceHasFailedIsReplaced) {
  const auto has_failed = std::make_shared<bool>();
  const auto fail_from_sin_on = [=](Case& program) {
    *has_failed = *has_failed || uses(program, "sin");
    if (*has_failed) program.fn.statements[0].op = "exp";
  };
  const TargetOptions options =
      tampered_engine({.before_judging = fail_from_sin_on, .is_spent = [=] { return *has_failed; }});
  EXPECT_THAT(outcomes(options, {"sin", "cos"}), ElementsAre("values", "agreed"));
}

TEST(Runner, AWaitCanBeCancelledAndTheRunnerGoesOn) {
  const auto is_stuck = make_shared_with_children<std::atomic<bool>>();
  Runner runner(on_sin([=] { *is_stuck = true, pause(); }), [=] { return is_stuck->exchange(false); });
  EXPECT_THROW(runner.check(case_of("sin")), Cancelled);
  EXPECT_EQ(runner.check(case_of("cos")).status, Status::Agreed);
}

TEST(Supervised, TheStepSaysWhoseFaultADeathIs) {
  const auto die_in = [](Step outer, Step inner) {
    return verdict_on(std::get<Death>(run_once({},
                                               [=]() -> Json {
                                                 const StepScope first(outer);
                                                 const StepScope second(inner);
                                                 const EagerScope eager(inner == Step::Eager);
                                                 std::abort();
                                               })))
        .status;
  };
  EXPECT_EQ(die_in(Step::Harness, Step::Target), Status::Failed);
  EXPECT_EQ(die_in(Step::Target, Step::Eager), Status::Invalid);
  EXPECT_EQ(die_in(Step::Baseline, Step::Target), Status::Refused);
  EXPECT_THAT(message_from<EnvironmentError>([&] { die_in(Step::Harness, Step::Harness); }),
              HasSubstr("outside any case"));
  EXPECT_THAT(message_from<EnvironmentError>([&] { die_in(Step::Starting, Step::Target); }),
              HasSubstr("does not start"));
}

TEST(Supervised, ACrashOfOurOwnCodeAmidEagerMakesNoCaseInvalid) {
  const auto crash = [] {
    run_once({}, []() -> Json {
      const StepScope step(Step::Eager);
      std::abort();
    });
  };
  EXPECT_THROW(crash(), EnvironmentError);
}

TEST(Supervised, WhatTheBodyThrowsKeepsItsType) {
  EXPECT_EQ(message_from<InputError>([] { run_once({}, []() -> Json { throw InputError("two\nlines"); }); }),
            "two\nlines");
  EXPECT_EQ(
      message_from<EnvironmentError>([] { run_once({}, []() -> Json { throw std::logic_error("ours"); }); }),
      "ours");
}

TEST(Supervised, ATaskGoesRoundTheCasesThatKilledIt) {
  const Json survived = run_to_the_end({}, [](const Link&) {
    Json words;
    for (const std::string word : {"one", "fatal", "two", "fatal too"}) {
      const StepScope step(Step::Eager);
      if (!take_subject(word)) continue;
      const EagerScope eager;
      if (word.starts_with("fatal")) std::abort();
      words.push_back(word);
    }
    return words;
  });
  EXPECT_EQ(survived, Json::array({"one", "two"}));
}

}  // namespace
}  // namespace stridefuzz::oracle
