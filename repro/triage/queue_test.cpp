#include "repro/triage/queue.h"

#include "oracle/targets/testing.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;
using testing::ElementsAre;

class Queues : public testing::Test {
 protected:
  void open() {
    queue.reset();
    folder.reset();
    queue.emplace(folder.emplace(path, QueueFolder::Hunt{{.name = "functionalize", .strict = true}}), 0,
                  causes);
  }
  void SetUp() override { open(); }

  void push(const std::string& op, Kind kind, const Traits& traits = {}) {
    EXPECT_TRUE(queue->push({oracle::case_of(op), {kind, "a check", "a message"}}, traits));
  }

  static std::vector<std::string> drain(Queue& from, Queue::Choice choice = Queue::Choice::Any) {
    std::vector<std::string> operators;
    while (const std::optional<Pending> next = from.take(choice))
      operators.push_back(next->smallest.program.fn.statements[0].op);
    return operators;
  }

  TemporaryFolder out;
  Path path = out.path() / "pending" / "queue";
  Causes causes{out.path() / "causes"};
  std::optional<QueueFolder> folder;
  std::optional<Queue> queue;
};

TEST_F(Queues, WhatFailsOnTheEarlierStageTooComesAfterTheTargetsOwnAlsoInTheNextRun) {
  queue->push({oracle::case_of("abs"), {Kind::Values}}, {}, /*fails_earlier=*/true);
  push("cos", Kind::Error);
  open();
  EXPECT_THAT(drain(*queue), ElementsAre("cos", "abs"));
}

TEST_F(Queues, TheWorstKindAndTheLeastFamiliarComeFirstAndWhatIsExplainedLast) {
  push("abs", Kind::Values, {"set_", "unfold"});
  push("cos", Kind::Strides);
  push("exp", Kind::Values, {"unfold"});
  push("neg", Kind::Values, {"dynamic", "expand"});
  push("sin", Kind::Crash);
  causes.add({"known", {Kind::Values, "", true, {"set_", "unfold"}}});
  EXPECT_THAT(drain(*queue, Queue::Choice::Unfamiliar), ElementsAre("sin", "neg", "exp", "cos"));
  EXPECT_THAT(drain(*queue), ElementsAre("abs"));
}

TEST_F(Queues, NoTwoWorkersTakeOneFailureAndADeadWorkersComesBack) {
  push("abs", Kind::Values);
  push("cos", Kind::Error);
  ASSERT_TRUE(queue->take());
  Queue other(*folder, 1, causes);
  EXPECT_THAT(drain(other), ElementsAre("cos"));
  Queue successor(*folder, 0, causes);
  EXPECT_THAT(drain(successor), ElementsAre("abs"));
}

TEST_F(Queues, AllThatWasNotFinishedOutlastsARun) {
  for (const Kind kind : {Kind::Crash, Kind::Values, Kind::Shape, Kind::Error}) push("abs", kind);
  const Pending finished = queue->take().value();
  queue->close(finished);
  folder->finish(finished.name);
  queue->close(queue->take().value());
  queue->take();
  Pending half_reduced = queue->take().value();
  EXPECT_FALSE(half_reduced.is_left_over);
  half_reduced.smallest.program = oracle::case_of("neg");
  queue->put_back(half_reduced);

  open();
  EXPECT_TRUE(QueueFolder::hunt_of(QueueFolder::all_in(out.path()).at(0)).target.strict);
  const Pending next = queue->take().value();
  EXPECT_TRUE(next.is_left_over);
  EXPECT_EQ(next.smallest.mismatch.kind, Kind::Values);
  EXPECT_THAT(drain(*queue), ElementsAre("abs", "neg"));
}

TEST_F(Queues, OnlyFailuresThatLookKnownAreEverLeftOut) {
  causes.add({"known", {Kind::Values, "", false, {"unfold"}}});
  const auto push_many = [&](int first, const Traits& traits) {
    int kept = 0;
    for (int number = first; number < first + 600; ++number) {
      Case program = oracle::case_of("neg");
      program.notes.lines = {std::to_string(number)};
      kept += queue->push({program, {Kind::Values}}, traits) ? 1 : 0;
    }
    return kept;
  };
  EXPECT_EQ(push_many(0, {"unfold"}), 500);
  EXPECT_EQ(push_many(600, {"expand"}), 600);
}

TEST_F(Queues, ADamagedFileIsSetAsideAndKept) {
  push("abs", Kind::Values);
  write_file(path / "cut.json", "{\"version\": 1, \"orig");
  open();
  EXPECT_THAT(drain(*queue), ElementsAre("abs"));
  EXPECT_TRUE(exists(path / "cut.unreadable"));
}

TEST_F(Queues, ASecondRunIsRefusedAndAnEmptyQueueLeavesNothing) {
  EXPECT_THAT(message_from([&] { const QueueFolder second(path, {}); }), HasSubstr("another run is using"));
  queue.reset();
  folder.reset();
  EXPECT_FALSE(exists(out.path() / "pending"));
}

}  // namespace
}  // namespace stridefuzz::repro
