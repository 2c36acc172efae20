// Once one of these fails, eager has been mended. Remove that row of eager_bugs.h, its rule and its case.

#include "oracle/validity/eager_bugs.h"

#include <ATen/Context.h>

#include "corpus/format/testing.h"
#include "oracle/eager/frame.h"
#include "oracle/eager/tensors.h"
#include "oracle/observe/observation.h"
#include "support/files.h"

namespace stridefuzz::oracle {
namespace {

Case case_for(const EagerBugRow& bug) {
  return parse_case(read_file(fmt::format("corpus/eager/{}.case", bug.name)));
}

/// What the last block returns, when nobody looks for what is ill-defined.
Tensors plain_results(const Case& program) {
  at::globalContext().setDeterministicAlgorithms(true, false);  // It fills undefined memory with NaN.
  Tensors handles = Frame().run(program.calls[0]);
  Tensors results = Frame(handles).run(program.fn);
  handles.insert(handles.end(), results.begin(), results.end());
  if (program.after) results = Frame(handles).run(*program.after);
  at::globalContext().setDeterministicAlgorithms(false, false);
  return results;
}

TEST(EagerBugs, EachRowHasACaseThatMeetsIt) {
  EXPECT_EQ(entries_of("corpus/eager").size(), kEagerBugs.size());
  for (const EagerBugRow& bug : kEagerBugs) {
    const Reference reference = observe_reference(case_for(bug));
    EXPECT_EQ(reference.invalid_code, InvalidCode::EagerBug) << bug.name;
    EXPECT_THAT(reference.invalid, testing::EndsWith(std::string(bug.name)));
    EXPECT_THAT(read_file("docs/oracle.md"), HasSubstr(fmt::format("`{}`", bug.name)));
  }
}

/// A case returns eager's result and then the right one, or else one tensor that eager should never have
/// made.
TEST(EagerBugs, EagerStillHasEach) {
  for (const EagerBugRow& bug : kEagerBugs) {
    SCOPED_TRACE(bug.name);
    Tensors results;
    ASSERT_NO_THROW(results = plain_results(case_for(bug)));
    EXPECT_FALSE(results.size() == 2 && results[0].equal(results[1]));
  }
}

}  // namespace
}  // namespace stridefuzz::oracle
