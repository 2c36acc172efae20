// Whatever is missing after an operator was added, by name.

#include <gmock/gmock.h>

#include <set>

#include "engine/ops/registry.h"
#include "fuzzers/generate/forms.h"
#include "fuzzers/generate/generate.h"
#include "oracle/eager/schema.h"
#include "support/files.h"

namespace stridefuzz::fuzzers {
namespace {

using testing::IsEmpty;

std::set<std::string> operators_with_a_form() {
  std::set<std::string> names;
  for (const Role role : {Role::View, Role::Relayout, Role::Compute, Role::Write, Role::Factory}) {
    for (const Form& form : forms_of(role)) names.insert(form.op);
  }
  return names;
}

TEST(Operators, EachOfTheEngineHasTheParametersOfItsSchema) {
  for (const auto& [name, op] : engine::registry().ops()) {
    const oracle::Schema* schema = oracle::find_schema(name);
    ASSERT_NE(schema, nullptr) << "LibTorch has no " << name;
    for (std::size_t i = 0; i < op.parameters.size(); ++i)
      EXPECT_EQ(op.parameters[i].name, schema->arguments.at(i).name) << name;
  }
}

TEST(Operators, EachOfTheEngineIsGenerated) {
  std::set<std::string> generated = operators_with_a_form();
  Random random(1);
  const Policy policy;
  for (int count = 0; count < 3000; ++count) {
    for (const Statement& statement : generate_case(random, policy).fn.statements)
      generated.insert(statement.op);
  }
  std::set<std::string> missing;
  for (const auto& [name, op] : engine::registry().ops()) {
    if (!generated.contains(name)) missing.insert(name);
  }
  EXPECT_THAT(missing, IsEmpty()) << "each needs a line in fuzzers/generate/*_forms.cpp";
}

TEST(Operators, EachFormNamesAnOverload) {
  for (const std::string& name : operators_with_a_form())
    EXPECT_NE(oracle::find_schema(name), nullptr) << "LibTorch has no " << name;
}

TEST(Operators, TheManualHasTheTable) {
  EXPECT_TRUE(contains(read_file("docs/operators.md"), engine::print_operators()))
      << "docs/operators.md needs the table that `stridefuzz operators` prints";
}

}  // namespace

}  // namespace stridefuzz::fuzzers
