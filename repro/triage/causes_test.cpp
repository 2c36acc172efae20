#include "repro/triage/causes.h"

#include <gmock/gmock.h>

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

Symptom silent(Kind kind, Traits traits) { return {kind, "", false, std::move(traits)}; }
Symptom error(std::string gist, Traits traits = {}) {
  return {Kind::Error, std::move(gist), false, std::move(traits)};
}

bool explains(const Symptom& cause, const Symptom& failure) {
  return Pattern{.symptom = cause}.explains(failure);
}

TEST(Grouping, ACauseExplainsAFailureThatHasAllOfItsTraits) {
  const Symptom cause = silent(Kind::Values, {"a write", "unfold"});
  EXPECT_TRUE(explains(cause, silent(Kind::Values, {"a write", "dynamic", "unfold"})));
  EXPECT_FALSE(explains(cause, silent(Kind::Values, {"a write", "expand"})));
}

TEST(Grouping, AMilderCauseNeverExplainsAWorseFailure) {
  EXPECT_TRUE(explains(silent(Kind::Values, {"set_"}), silent(Kind::Aliasing, {"set_"})));
  EXPECT_FALSE(explains(silent(Kind::Aliasing, {"set_"}), silent(Kind::Values, {"set_"})));
  EXPECT_FALSE(explains(silent(Kind::Values, {"set_"}), silent(Kind::Version, {"set_"})));
}

TEST(Grouping, AnErrorIsKnownByItsMessageOrByTheFunctionThatRaised) {
  EXPECT_TRUE(explains(error("KeyError: _", {"unfold"}), error("KeyError: _", {"expand"})));
  EXPECT_FALSE(explains(error("KeyError: _"), error("ValueError: _")));
  EXPECT_TRUE(explains(error("IndexError in gen_alias_from_base: one"),
                       error("TypeError in gen_alias_from_base: two")));
  EXPECT_FALSE(explains(error("IndexError in run: one"), error("TypeError in run: two")));
}

TEST(Grouping, ACauseInAnotherStageExplainsNothing) {
  const Symptom late = silent(Kind::Values, {"unfold"});
  Symptom early = late;
  early.in_earlier_stage = true;
  EXPECT_FALSE(explains(early, late));
  EXPECT_FALSE(explains(late, early));
}

class SharedCauses : public testing::Test {
 protected:
  TemporaryFolder folder;
  Causes mine{folder.path() / "causes"};
  Causes theirs{folder.path() / "causes"};
};

TEST_F(SharedCauses, OfTwoWorkersWithOneCauseOnlyTheFirstReportsIt) {
  EXPECT_FALSE(mine.claim({"first", silent(Kind::Values, {"a write", "unfold"})}));
  EXPECT_EQ(theirs.claim({"second", silent(Kind::Values, {"a write", "dynamic", "unfold"})}).value().cause,
            "first");
  EXPECT_FALSE(theirs.claim({"third", silent(Kind::Values, {"expand"})}));
  EXPECT_EQ(mine.explanation(silent(Kind::Values, {"a write", "expand"})).value().cause, "third");
}

TEST_F(SharedCauses, AReductionThatGotStuckIsRecognisedByItsCore) {
  mine.add({"stuck", silent(Kind::Values, {"a write", "dynamic", "unfold"})});
  EXPECT_EQ(mine.claim({"core", silent(Kind::Values, {"a write", "unfold"})}).value().cause, "stuck");
  EXPECT_EQ(theirs.explanation(silent(Kind::Values, {"a write", "unfold"})).value().cause, "stuck");
}

TEST_F(SharedCauses, TwoCasesOfOneBuiltInBugAreOneCause) {
  mine.add({"split", silent(Kind::Values, {"a write", "unsafe_split"}), "", "A lost write"});
  EXPECT_EQ(mine.claim({"view", silent(Kind::Aliasing, {"_unsafe_view"}), "", "A lost write"}).value().cause,
            "split");
  EXPECT_FALSE(mine.claim({"other", silent(Kind::Aliasing, {"expand"}), "", "Another bug"}));
}

TEST_F(SharedCauses, AResizeBesideAnyViewIsOneCauseUnlessItsPlaceIsKnown) {
  const std::string resize(kResizeBesideAView);
  mine.add({"select", silent(Kind::Shape, {resize, "select"})});
  EXPECT_EQ(mine.claim({"permute", error("permute: _", {resize, "transpose"})}).value().cause, "select");
  EXPECT_FALSE(mine.claim({"worse", silent(Kind::Values, {resize, "diagonal"})}));
  Symptom located = silent(Kind::Shape, {resize, "unbind"});
  located.stage = "Dynamo";
  EXPECT_FALSE(mine.claim({"located", located}));
}

TEST_F(SharedCauses, TheMostSpecificPatternExplains) {
  mine.add({"broad", silent(Kind::Values, {"a write"})});
  mine.add({"narrow", silent(Kind::Values, {"a write", "unfold"})});
  EXPECT_EQ(mine.explanation(silent(Kind::Values, {"a write", "dynamic", "unfold"})).value().cause, "narrow");
}

}  // namespace
}  // namespace stridefuzz::repro
