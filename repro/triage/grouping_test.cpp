// The listed bugs and their variants, as labelled data. corpus/pytorch/signatures.jsonl has where each lies
// in the pinned PyTorch, and STRIDEFUZZ_RECORD=1 writes it anew.

#include <random>

#include "oracle/targets/testing.h"
#include "repro/triage/triage.h"

namespace stridefuzz::repro {
namespace {

using oracle::Kind;

constexpr const char* kRecords = "corpus/pytorch/signatures.jsonl";

void record_signatures() {
  const TemporaryFolder folder;
  Causes causes(folder.path() / "causes");
  std::map<std::string, Signature> signatures;
  for (const char* target : {"torch:aot_eager", "torch:inductor"}) {
    oracle::Runner runner({.name = target});
    Triage triage(runner, causes);
    for (const BuiltinBug& bug : builtin_bugs("pytorch/")) {
      const oracle::Verdict verdict =
          signatures.contains(bug.file) ? oracle::Verdict() : runner.check(bug.program);
      if (verdict.failed())
        signatures[bug.file] =
            triage.examine(evidence_of({bug.program, verdict.worst()}), /*with_workarounds=*/true);
    }
  }
  std::string text;
  for (auto& [file, signature] : signatures) {
    signature.traits.clear();  // The test finds those itself.
    text += dump({file, signature}) + "\n";
  }
  write_file(kRecords, text);
}

class ListedBugs : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("STRIDEFUZZ_RECORD") != nullptr) record_signatures();
    std::map<std::string, Signature> recorded;
    const std::string text = read_file(kRecords);
    for (const std::string_view line : split(text, "\n")) {
      if (!line.empty()) recorded.insert(Json::parse(line).get<std::pair<std::string, Signature>>());
    }
    for (const BuiltinBug& bug : builtin_bugs("pytorch/")) {
      if (!recorded.contains(bug.file)) continue;
      Cause cause{bug.file, recorded.at(bug.file), bug.upstream.empty() ? bug.title : bug.upstream};
      cause.signature.traits = oracle::run_in_eager(bug.program).traits;
      (bug.is_variant ? variants : bugs).push_back(cause);
    }
    std::erase_if(variants, [&](const Cause& one) {
      return std::ranges::count(bugs, one.known_as, &Cause::known_as) == 0;
    });
  }

  /// For each variant, the bug that it joins, or "".
  std::map<std::string, std::string> groups() const {
    std::map<std::string, std::string> joined;
    for (const Cause& variant : variants) {
      const Cause* bug = explanation_among(bugs, variant.signature);
      joined[variant.id] = bug == nullptr ? "" : bug->known_as;
    }
    return joined;
  }

  std::vector<Cause> bugs;  // `known_as` is the label.
  std::vector<Cause> variants;
};

TEST_F(ListedBugs, VariantsJoinTheirOwnBugInAnyOrder) {
  const auto joined = groups();
  int own = 0;
  int others = 0;
  for (const Cause& variant : variants) {
    const std::string& bug = joined.at(variant.id);
    own += bug == variant.known_as ? 1 : 0;
    others += !bug.empty() && bug != variant.known_as ? 1 : 0;
    if (bug != variant.known_as) fmt::print("{} joins {}\n", variant.id, bug.empty() ? "none" : bug);
    EXPECT_EQ(contains(read_file(variant.id), "# Joins: "), bug == variant.known_as)
        << variant.id << " needs the other note";
  }
  fmt::print("Of {} variants, {} join their own bug and {} another.\n", variants.size(), own, others);
  EXPECT_GE(own, 64);
  EXPECT_LE(others, 1);
  for (unsigned seed = 0; seed < 3; ++seed) {
    std::mt19937 random(seed);
    std::ranges::shuffle(bugs, random);
    EXPECT_EQ(groups(), joined);
  }
}

TEST_F(ListedBugs, FewAreTakenForAnother) {
  const auto merged = std::ranges::count_if(bugs, [&](const Cause& bug) {
    return std::ranges::any_of(bugs, [&](const Cause& other) {
      return other.known_as != bug.known_as && distance_to(other.signature, bug.signature);
    });
  });
  fmt::print("Of {} bugs, {} meet another.\n", bugs.size(), merged);
  EXPECT_LE(merged, 24);
}

TEST(Keys, AMilderCauseAnotherPlaceOrAnotherMessageExplainsNothing) {
  const Signature values{Kind::Values, "", {"set_"}, "AOTAutograd"};
  const Signature aliasing{Kind::Aliasing, "", {"set_"}, "AOTAutograd"};
  EXPECT_TRUE(distance_to(values, aliasing));
  EXPECT_FALSE(distance_to(aliasing, values));
  EXPECT_FALSE(distance_to(values, {Kind::Values, "", {"set_"}, "Dynamo"}));
  const Signature error{Kind::Error, "KeyError in run_node: _", {"flip"}};
  EXPECT_TRUE(distance_to(error, {Kind::Error, error.fingerprint, {"neg"}}));
  EXPECT_FALSE(distance_to(error, {Kind::Error, "TypeError in run_node: _", {"flip"}}));
}

TEST(Keys, TheOwnNamesOfAPythonProgramTellNothingBesideALibrarys) {
  const auto signature_of = [](const std::string& source) {
    return Signature{Kind::Values, "", oracle::traits_of_python(source), "Dynamo", {}, /*is_located=*/true};
  };
  const Signature hook = signature_of("net = Block()\nclass Block: pass\nnet.register_forward_hook(net())");
  EXPECT_TRUE(distance_to(hook, signature_of("class Layer: pass\nLayer().register_forward_hook(1)")));
  EXPECT_FALSE(distance_to(hook, signature_of("class Block: pass\nBlock().register_buffer(1)")));
  EXPECT_FALSE(distance_to(signature_of("class Box: pass\nBox()"), signature_of("class Pair: pass\nPair()")));
}

TEST(Keys, FindingsWithOneCulpritAreOneUnlessOnlyOneNeedsSpecialValues) {
  const auto with = [](Traits traits, const std::string& culprit) {
    return Signature{
        .kind = Kind::Values, .traits = std::move(traits), .place = "Inductor", .culprit = culprit};
  };
  const Signature nan = with({"a NaN", "bmm"}, "_sfdp_replacement_13");
  EXPECT_TRUE(distance_to(nan, with({"an infinity", "matmul"}, "_sfdp_replacement_23")));
  EXPECT_FALSE(distance_to(nan, with({"matmul"}, "_sfdp_replacement_13")));
  EXPECT_FALSE(distance_to(nan, with({"a NaN", "matmul"}, "")));
}

TEST(SharedCauses, OfTwoWorkersWithOneCauseOnlyTheFirstReportsIt) {
  const TemporaryFolder folder;
  Causes mine(folder.path() / "causes");
  Causes theirs(folder.path() / "causes");
  EXPECT_FALSE(mine.claim({"first", {Kind::Values, "", {"a write", "unfold"}}}));
  EXPECT_EQ(theirs.claim({"second", {Kind::Values, "", {"a write", "dynamic", "unfold"}}}).value().id,
            "first");
  EXPECT_FALSE(theirs.claim({"third", {Kind::Values, "", {"floor"}}}));
}

}  // namespace
}  // namespace stridefuzz::repro
