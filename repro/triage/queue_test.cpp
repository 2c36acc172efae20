#include "repro/triage/queue.h"

#include "oracle/targets/testing.h"
#include "repro/triage/triage.h"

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
    queue->push(evidence_of({oracle::case_of(op), {kind, "a check", "a message"}}), traits);
  }

  static std::vector<std::string> drain(Queue& from) {
    std::vector<std::string> operators;
    while (const std::optional<Pending> next = from.take())
      operators.push_back(next->evidence.reduced.program.fn.statements[0].op);
    return operators;
  }

  TemporaryFolder out;
  Path path = out.path() / "pending" / "queue";
  Causes causes{out.path() / "causes"};
  std::optional<QueueFolder> folder;
  std::optional<Queue> queue;
};

TEST_F(Queues, WhatFailsOnTheEarlierStageTooComesAfterTheTargetsOwnAlsoInTheNextRun) {
  queue->push(evidence_of({oracle::case_of("abs"), {Kind::Values}}), {}, /*fails_earlier=*/true);
  push("cos", Kind::Error);
  open();
  EXPECT_THAT(drain(*queue), ElementsAre("cos", "abs"));
}

TEST_F(Queues, TheWorstKindAndTheLeastFamiliarComeFirstAndWhatLooksKnownLast) {
  push("abs", Kind::Values, {"set_", "unfold"});
  push("cos", Kind::Strides);
  push("exp", Kind::Values, {"unfold"});
  push("neg", Kind::Values, {"dynamic", "expand"});
  push("sin", Kind::Crash);
  causes.add({"known", {Kind::Values, "", {"set_", "unfold"}}});
  EXPECT_THAT(drain(*queue), ElementsAre("sin", "neg", "exp", "cos", "abs"));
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
  half_reduced.evidence.reduced.program = oracle::case_of("neg");
  queue->put_back(half_reduced);

  open();
  EXPECT_TRUE(QueueFolder::hunt_of(QueueFolder::all_in(out.path()).at(0)).target.strict);
  const Pending next = queue->take().value();
  EXPECT_TRUE(next.is_left_over);
  EXPECT_EQ(next.evidence.reduced.mismatch.kind, Kind::Values);
  EXPECT_THAT(drain(*queue), ElementsAre("abs", "neg"));
}

TEST_F(Queues, PythonWaitsLikeACaseUnlessSomebodyElseHasQueuedIt) {
  queue->push(evidence_of({"mine = 1", "/p.py"}, {Kind::Values}), {});
  const std::string text = read_file(QueueFolder::failures_in(path).at(0));
  write_file(path / "theirs.json", replace_all(text, "mine", "theirs"));
  open();
  EXPECT_EQ(queue->take().value().evidence.in_python.value().reduced.source, "mine = 1");
  EXPECT_FALSE(queue->take());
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
