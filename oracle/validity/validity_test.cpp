#include "corpus/format/testing.h"
#include "oracle/eager/schema.h"
#include "oracle/observe/observation.h"

namespace stridefuzz::oracle {
namespace {

Case on_a_vector(const std::string& body) {
  return brief_case("fn(a):;" + body + ";call:;x = tensor(float32, [4]);return x");
}

std::string why_invalid(const std::string& body) { return observe_reference(on_a_vector(body)).invalid; }

std::string why_refused(const std::string& body) {
  return message_from([&] { check_operators(on_a_vector(body), "test.case"); });
}

TEST(Operators, AWrongCallNamesItsPlaceAndCause) {
  EXPECT_EQ(why_refused("b = transpos.int(a, 0, 0)"),
            "test.case:3:5: unknown operator 'transpos.int'; the nearest is 'transpose.int'");
  EXPECT_THAT(why_refused("add_(a, 1)"), HasSubstr("the nearest is 'add_."));
  EXPECT_THAT(why_refused("select.int(a, 0)"), HasSubstr("'index' is missing"));
  EXPECT_THAT(why_refused("view(a, 1.5)"), HasSubstr("'size' is of the wrong type"));
  EXPECT_THAT(why_refused("zeros([100000, 100000])"), HasSubstr("past the limit"));
  EXPECT_THAT(why_refused("backward(a)"), HasSubstr("belongs in the after block"));
}

/// `fn` has a vector and a view of it.
Reference with_helper(const std::string& helper, const std::string& body) {
  const std::string text = "def h(p, q):;" + helper + ";fn(a, b):;" + body +
                           ";call:;x = tensor(float32, [4]);y = alias(x);return x, y";
  const Case program = parse_case("stridefuzz case 2\n" + replace_all(text, ";", "\n"));
  check_operators(program, "test.case");
  return observe_reference(program);
}

TEST(Constructs, WhatPyTorchForbidsInOneIsInvalid) {
  const std::string product = "r = mul.Tensor(p, q);return r";
  EXPECT_EQ(with_helper(product, "c = invoke(h, a, b) @as=\"custom_op\"").invalid, "");
  EXPECT_THAT(with_helper("r = t(p);return r", "c = invoke(h, a, b) @as=\"custom_op\"").invalid,
              HasSubstr("custom_op does not allow a result on the storage of an argument"));
  EXPECT_THAT(with_helper(product, "y = any(a);c = cond(y, h, h, [a, b])").invalid,
              HasSubstr("cond does not allow two arguments on one storage"));
  EXPECT_THAT(with_helper("neg_(p);" + product, "y = any(a);c = cond(y, h, h, [a, a])").invalid,
              HasSubstr("cond does not allow a write to that argument"));
}

TEST(Constructs, AHelperIsHeldToTheRulesOfAnyStatement) {
  EXPECT_EQ(with_helper("v = unfold(p, 0, 2, 1);neg_(v)", "invoke(h, a, b)").invalid_code,
            InvalidCode::OverlappingDestination);
  EXPECT_THAT(message_from([] { with_helper("neg_(p)", "invoke(h, a)"); }),
              HasSubstr("h takes 2 arguments, and gets 1"));
}

TEST(Constructs, ABranchThatIsNotTakenMustBeValidToo) {
  const auto why_invalid_with = [](const std::string& other) {
    return with_helper("r = neg(p);return r;def other(p, q):;" + other + ";return r",
                       "y = any(a);c = cond(y, h, other, [a, a])")
        .invalid;
  };
  EXPECT_EQ(why_invalid_with("r = abs(p)"), "");
  EXPECT_THAT(why_invalid_with("r = alias(p)"), HasSubstr("a result on the storage of an argument"));
  EXPECT_THAT(why_invalid_with("r = eq.Tensor(p, q)"), HasSubstr("differ between the branches"));
}

TEST(Constructs, ALoopThatNeverEndsIsPastALimit) {
  const Case program = parse_case(R"(stridefuzz case 2
def goes_on(p):
  r = any(p)
  return r
def step(p):
  r = clone(p)
  return r
fn(a):
  b = while_loop(goes_on, step, [a], [])
call:
  x = tensor(float32, [2])
  return x
)");
  EXPECT_EQ(observe_reference(program).invalid_code, InvalidCode::Limit);
}

TEST(Operators, NoneMayTouchAFile) {
  EXPECT_THAT(why_refused("from_file(\"secret\", True, 4)"), HasSubstr("may not touch files"));
}

TEST(Validity, RecognisesWhatEagerRunsAlthoughItIsIllDefined) {
  EXPECT_THAT(why_invalid("v = unfold(a, 0, 2, 1);add_.Scalar(v, 1)"),
              HasSubstr("destination overlaps itself"));
  EXPECT_THAT(
      why_invalid("m = view(a, [2, 2]);r = select.int(m, 0, 0);e = expand(r, [2, 2]);add_.Tensor(m, e)"),
      HasSubstr("reads elements that it also overwrites"));
  EXPECT_THAT(why_invalid("m = view(a, [2, 2]);mm.out(m, m, out=m)"), HasSubstr("also overwrites"));
  EXPECT_THAT(why_invalid("i = tensor(int64, [4], [0, 1, 1, 2]);v = neg(a);index_put_(a, [i], v)"),
              HasSubstr("repeated index"));
  EXPECT_THAT(why_invalid("e = empty_like(a);b = neg(e)"), HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("resize_(a, [6]);b = sum(a)"), HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("z = ones_like(a);v, i = sort(z)"), HasSubstr("equal keys"));
  EXPECT_THAT(why_invalid("s = div.Tensor(a, 3);b = gt.Scalar(s, 1)"), HasSubstr("rounded value decides"));
  EXPECT_THAT(
      why_invalid(
          "z = ones([2], dtype=complex64);q = div.Tensor(z, 1);b = view.dtype(q, int64);c = clone(b)"),
      HasSubstr("undefined"));
  EXPECT_THAT(why_invalid("b = rand_like(a)"), HasSubstr("random"));
}

TEST(Validity, RecognisesWhereEagerBreaksItsOwnRules) {
  EXPECT_THAT(why_invalid("e = empty_like(a);requires_grad_(a);b = mul.Tensor(a, a);set_data(a, e);return b"),
              HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("b = gt.Scalar(a, 0);set_.source_Tensor(b, a)"), HasSubstr("neither 0 nor 1"));
  EXPECT_THAT(why_invalid("requires_grad_(a);s = sum(a);i = arange(2);fill_.Tensor(i, s)"),
              HasSubstr("requires grad"));
  EXPECT_THAT(
      why_invalid(
          "s = sum(a);requires_grad_(s);v = neg(s);with no_grad:; set_.source_Tensor(s, a);return v, s"),
      HasSubstr("shape that it no longer has"));
  EXPECT_THAT(
      observe_reference(
          brief_case(
              "fn(a, b):;v = alias(a);with no_grad, preserve_version(a):; set_.source_Tensor(a, b);return v;"
              "call:;x = tensor(float32, [0], requires_grad=True);y = tensor(float32, [0, 0]);return x, y;"
              "after(a, b, v):;backward(v, retain_graph=True);with no_grad:; mul_.Tensor(v, 3)"))
          .invalid,
      HasSubstr("shape that it no longer has"));
  EXPECT_THAT(why_invalid("b = empty_strided([2], [2]);zero_(b);v = as_strided(b, [2], "
                          "[1]);requires_grad_(a);w = narrow(a, 0, 0, 2);copy_(v, w)"),
              HasSubstr("gaps or overlaps"));
  EXPECT_THAT(why_invalid("m = gt.Scalar(a, 0);n = view(m, [2, 2]);b = index.Tensor(n, [n, None])"),
              HasSubstr("more dims"));
}

TEST(Validity, UnpoolingMayRepeatAPlaceOnlyWithOneValue) {
  const std::string places = "i = tensor(int64, [1, 2, 2], [0, 1, 1, 3]);v = view(a, [1, 2, 2]);";
  EXPECT_THAT(why_invalid(places + "max_unpool2d(v, i, [2, 2])"), HasSubstr("repeated index"));
  EXPECT_EQ(why_invalid(places + "w = ones_like(v);max_unpool2d(w, i, [2, 2])"), "");
}

TEST(Validity, EagerNeverGetsMoreUnsafeIndicesThanDims) {
  const std::string body =
      "e = zeros([0]);i = arange(4);m = lt.Scalar(a, 0);_unsafe_masked_index(e, m, [i, i], 1)";
  EXPECT_FALSE(runs_unwatched(on_a_vector(body)));
}

TEST(Validity, AMaskMustAgreeOnAnElementOnlyIfTheBackwardWritesIt) {
  const auto why = [](std::string_view first, int least) {
    return why_invalid(
        fmt::format("{};b = clone(a);v = unfold(b, 0, 2, 1);i = arange(2);m = ge.Scalar(i, "
                    "{});masked_fill_.Scalar(v, m, 0);return b",
                    first, least));
  };
  EXPECT_THAT(why("requires_grad_(a)", 1), HasSubstr("different values"));
  EXPECT_EQ(why("requires_grad_(a)", 0), "");
  EXPECT_EQ(why("neg_(a)", 1), "");
}

TEST(Validity, RecognisesValuesWhoseBitsAreOpen) {
  EXPECT_THAT(why_invalid("z = mul.Tensor(a, -0.0);r = relu(z);b = view.dtype(r, int32);c = clone(b)"),
              HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("s = sin(a);b = view.dtype(s, int32);c = clone(b)"), HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("s = sin(a);z = sub.Tensor(s, s);b = sqrt(z)"), HasSubstr("singularity"));
  EXPECT_THAT(why_invalid("n = full_like(a, 8, dtype=complex64);t = tanh(n);z = sub.Tensor(t, 1);b = log(z)"),
              HasSubstr("singularity"));
  EXPECT_THAT(
      why_invalid("m = view(a, [2, 2]);p = t(m);c = clone(m);_fused_sgd_([p], [c], [], weight_decay=0.0, "
                  "momentum=0.0, lr=1.0, dampening=0.0, nesterov=False, maximize=False, is_first_step=True)"),
      HasSubstr("contiguous"));
}

TEST(Validity, RecognisesABackwardThatEagerLeavesOpen) {
  EXPECT_THAT(why_invalid("requires_grad_(a);s = slice.Tensor(a, 0, 3);v = as_strided_scatter(a, s, [1], "
                          "[1], 1);b = cat([a, v]);return b"),
              HasSubstr("outside its gradient"));
  EXPECT_THAT(
      why_invalid(
          "x = zeros([2]);y = zeros([2]);requires_grad_(x);requires_grad_(y);v = t(y);w = t(x);"
          "c = add.Tensor(w, v);b = mul.Tensor(c, 2);return b, x, y;call:;x = tensor(float32, [4]);return x;"
          "after(a, b, x, y):;backward(b, retain_graph=True)"),
      HasSubstr("one memory"));
}

TEST(Validity, RecognisesWhatTheOperandsAndTheResultDoNotShow) {
  EXPECT_THAT(
      why_invalid("e = empty_like(a);s = slice.Tensor(e, 0, 0, 2);zero_(s);b = as_strided_copy(s, [2], [2])"),
      HasSubstr("undefined memory"));
  EXPECT_THAT(why_invalid("v = view.dtype(a, float64);_foreach_sqrt_([v, a])"), HasSubstr("another dtype"));
  EXPECT_THAT(why_invalid("s = view(a, [2, 2]);b = as_strided_scatter(a, s, [2, 2], [1, 1])"),
              HasSubstr("overlaps itself"));
  EXPECT_THAT(why_invalid("s = slice.Tensor(a, 0, 0, 2);o = slice.Tensor(a, 0, 1, 4, "
                          "2);split_with_sizes_copy.out(s, [2, 0], out=[o, o])"),
              HasSubstr("also overwrites"));
  EXPECT_THAT(why_invalid("s = ones([2, 1]);o = as_strided(a, [2, 1], [1, 5]);cat.out([s], 1, out=o)"),
              HasSubstr("length of a row"));
  EXPECT_EQ(why_invalid("s = ones([2, 1]);o = as_strided(a, [2, 1], [1, 1]);cat.out([s], 1, out=o)"), "");
}

TEST(Validity, AcceptsWhatOnlyLooksIllDefined) {
  EXPECT_EQ(why_invalid("z = mul.Tensor(a, -0.0);b = view.dtype(z, int32);c = clone(b)"), "");
  EXPECT_EQ(why_invalid("v = expand(a, [2, 4]);fill_.Scalar(v, 7)"), "");
  EXPECT_EQ(why_invalid("add_.Tensor(a, a)"), "");
  EXPECT_EQ(why_invalid("e = slice.Tensor(a, 0, 0, 4, 2);o = slice.Tensor(a, 0, 1, 4, 2);add_.Tensor(e, o)"),
            "");
  EXPECT_EQ(why_invalid("resize_(a, [2]);resize_(a, [4]);b = sum(a)"), "");
  EXPECT_EQ(why_invalid("e = empty_like(a);return e"), "");
  EXPECT_EQ(why_invalid("bits = view.dtype(a, int32);b = add.Tensor(bits, 1)"), "");
}

TEST(Validity, KnowsWhenAResultDependsOnEagersLayout) {
  const auto dependence = [](const std::string& body) {
    return observe_reference(on_a_vector(body)).layout_dependence;
  };
  EXPECT_THAT(dependence("v = slice.Tensor(a, 0, 2);w = as_strided(v, [2], [1], 0)"),
              HasSubstr("outside its argument"));
  EXPECT_THAT(dependence("m = view(a, [2, 2]);v = t(m);n = neg(v);w = as_strided(n, [2], [1])"),
              HasSubstr("exposes"));
  EXPECT_EQ(dependence("w = as_strided(a, [2], [2], 1)"), "");
}

}  // namespace
}  // namespace stridefuzz::oracle
