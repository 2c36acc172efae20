#include "corpus/format/testing.h"
#include "oracle/checks/checks.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {
namespace {

Case on(const std::string& input, const std::string& body) {
  return brief_case("fn(a):;" + body + ";call:;x = tensor(" + input + ");return x");
}

/// On a target that runs `other` where the case says `body`.
Verdict verdict_on(const std::string& input, const std::string& body, const std::string& other,
                   Subnormals subnormals = Subnormals::Kept) {
  const Case program = on(input, body);
  const Block planted = on(input, other).fn;
  const Reference reference = observe_reference(program, subnormals);
  if (!reference.invalid.empty()) return Verdict::invalid(reference.invalid_code, reference.invalid);
  const Run run =
      observe(program, [&](Tensors& arguments) { return Frame(arguments).run(planted); }, reference);
  return compare(reference.run, run, {.promised = {"values", "gradients"}}, &program.fn);
}

InvalidCode invalid_code_of(const std::string& input, const std::string& body) {
  return observe_reference(on(input, body)).invalid_code;
}

TEST(Rounding, AnotherFormulaOrAWiderTypeAgrees) {
  const std::string input = "float32, [4], requires_grad=True";
  EXPECT_EQ(
      verdict_on(input, "b = div.Tensor(a, 3);return b", "b = mul.Tensor(a, 0.3333333333333333);return b")
          .status,
      Status::Agreed);
  EXPECT_EQ(verdict_on(input, "b = sigmoid(a);return b",
                       "n = neg(a);e = exp(n);s = add.Tensor(e, 1);b = reciprocal(s);return b")
                .status,
            Status::Agreed);
  EXPECT_EQ(verdict_on(
                "bfloat16, [4], requires_grad=True", "s = sin(a);b = mul.Tensor(s, s);return b",
                "w = to.dtype(a, float32);s = sin(w);q = mul.Tensor(s, s);b = to.dtype(q, bfloat16);return b")
                .status,
            Status::Agreed);
}

TEST(Rounding, OnlyATargetThatMayFlushSubnormalsGetsAwayWithIt) {
  // exp(-88) is about half of the least normal number, and exp(-87) is normal.
  const auto flushing = [](const std::string& number, Subnormals subnormals) {
    return verdict_on("float32, [1], [" + number + "]", "e = exp(a);b = mul.Tensor(e, 1e30);return b",
                      "b = zeros_like(a);return b", subnormals)
        .status;
  };
  EXPECT_EQ(flushing("-88", Subnormals::Kept), Status::Failed);
  EXPECT_EQ(flushing("-88", Subnormals::MayBeFlushed), Status::Agreed);
  EXPECT_EQ(flushing("-87", Subnormals::MayBeFlushed), Status::Failed);
}

TEST(Rounding, ALargeElementHidesNoErrorInASmallOne) {
  const Verdict verdict = verdict_on("float32, [2], [-20, 20]", "b = exp(a);return b",
                                     "e = exp(a);b = add.Tensor(e, 0.000000001);return b");
  ASSERT_TRUE(verdict.failed());
  EXPECT_THAT(verdict.worst().message, HasSubstr("at element 0"));
}

TEST(Rounding, AGradientIsBoundedAsTightlyAsAValue) {
  // The forward is the same, and the gradient is 1 - loss of eager's.
  const auto losing = [](const std::string& loss) {
    return "d = detach(a);z = sub.Tensor(a, d);c = sub.Tensor(a, z, alpha=" + loss + ");b = exp(c);return b";
  };
  for (const auto& [dtype, loss] : {std::pair{"bfloat16", "0.1"},
                                    {"float16", "0.02"},
                                    {"float32", "0.0001"},
                                    {"float64", "0.000000001"}}) {
    const Verdict verdict =
        verdict_on(fmt::format("{}, [3], requires_grad=True", dtype), "b = exp(a);return b", losing(loss));
    EXPECT_TRUE(verdict.failed() && verdict.worst().kind == Kind::Gradients) << dtype;
  }
}

TEST(Rounding, ABoundThatIsTooWideIsInconclusive) {
  const std::string cancels = "e = exp(a);f = add.Tensor(e, 40);b = sub.Tensor(f, e);";
  const std::string right = cancels + "return b";
  const std::string halved = cancels + "c = div.Tensor(b, 2);return c";
  EXPECT_EQ(verdict_on("bfloat16, [2], [8, 9]", right, halved).status, Status::Inconclusive);
  EXPECT_TRUE(verdict_on("bfloat16, [2], [8, 9]", right, right).agreed());
  EXPECT_TRUE(verdict_on("float32, [2], [8, 9]", right, halved).failed());
}

TEST(Rounding, ARoundedValueDecidesOnlyWithAMargin) {
  const std::string input = "float32, [4]";
  EXPECT_EQ(invalid_code_of(input, "s = div.Tensor(a, 3);b = gt.Scalar(s, 1)"), InvalidCode::Margin);
  EXPECT_EQ(invalid_code_of(input, "s = div.Tensor(a, 3);b = gt.Scalar(s, 0.9)"), InvalidCode::None);
  EXPECT_EQ(invalid_code_of(input, "s = div.Tensor(a, 3);b = floor(s)"), InvalidCode::Margin);
  EXPECT_EQ(invalid_code_of(input, "s = div.Tensor(a, 7);b = floor(s)"), InvalidCode::None);
  EXPECT_EQ(invalid_code_of(input, "s = sin(a);b = argmax(s)"), InvalidCode::None);
  EXPECT_EQ(invalid_code_of("float32, [2], [1, 1]", "s = sin(a);b = argmax(s)"), InvalidCode::Margin);
  EXPECT_EQ(invalid_code_of("float32, [1]", "s = sin(a);z = sub.Tensor(s, s);b = nonzero(z)"),
            InvalidCode::Margin);
}

TEST(Rounding, APoleCountsOnlyWithinTheBound) {
  EXPECT_EQ(invalid_code_of("float32, [4]", "s = div.Tensor(a, 3);z = sub.Tensor(s, 1);b = reciprocal(z)"),
            InvalidCode::Pole);
  EXPECT_EQ(
      invalid_code_of("float32, [4]", "s = div.Tensor(a, 3);z = sub.Tensor(s, 0.999);b = reciprocal(z)"),
      InvalidCode::None);
}

TEST(Rounding, AnIntegerThatWrapsIsChecked) {
  const std::string wraps = "b = mul.Tensor(a, 100);return b";
  EXPECT_EQ(verdict_on("int8, [4]", wraps, wraps).status, Status::Agreed);
  EXPECT_TRUE(verdict_on("int8, [4]", wraps,
                         "w = to.dtype(a, int32);m = mul.Tensor(w, 100);c = clamp_max(m, 127);b = "
                         "to.dtype(c, int8);return b")
                  .failed());
}

}  // namespace
}  // namespace stridefuzz::oracle
