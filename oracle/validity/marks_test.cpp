#include "corpus/format/testing.h"
#include "oracle/checks/checks.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {
namespace {

using testing::ElementsAre;

Case on(const std::string& input, const std::string& body) {
  return brief_case("fn(a):;" + body + ";call:;x = tensor(" + input + ");return x");
}

/// One letter for each element: O for an overflow, L for a layout, and a dot for no excuse.
std::string letters_of(const Elements& elements) {
  std::string letters(elements.size(), '.');
  for (std::size_t i = 0; i < elements.excuses.size(); ++i) {
    if (elements.excuses[i] != Reason::None) letters[i] = elements.excuses[i] == Reason::Overflow ? 'O' : 'L';
  }
  return letters;
}

/// Those of each output, and then of the input's gradient if it has one.
std::vector<std::string> excuses(const std::string& input, const std::string& body) {
  const Reference reference = observe_reference(on(input, body));
  if (!reference.invalid.empty()) return {reference.invalid};
  const Observation& call = reference.run[0];
  std::vector<std::string> all;
  for (std::size_t place = 1; place < call.handles(); ++place)
    all.push_back(letters_of(call.tensors[place].values));
  if (!call.gradients.empty() && call.gradients[0].values)
    all.push_back(letters_of(*call.gradients[0].values));
  return all;
}

/// Whether a target is found out that runs `other` where the case says `body`.
bool is_caught(const std::string& input, const std::string& body, const std::string& other,
               Reference (*observe_eager)(const Case&) = observe_reference) {
  const Case program = on(input, body);
  const Block planted = on(input, other).fn;
  const Reference reference = observe_eager(program);
  EXPECT_EQ(reference.invalid, "");
  if (!reference.invalid.empty()) return false;
  const Run run =
      observe(program, [&](Tensors& arguments) { return Frame(arguments).run(planted); }, reference);
  return compare(reference.run, run, {.promised = {"values", "gradients"}}, &program.fn).failed();
}

InvalidCode invalid_code_of(const std::string& input, const std::string& body) {
  return observe_reference(on(input, body)).invalid_code;
}

constexpr const char* kHalves = "float16, [2, 2], [1, 2, 3, 300]";

TEST(Overflow, ExcusesOnlyWhatItReaches) {
  const auto after_squaring = [](const std::string& rest) {
    return excuses(kHalves, "s = mul.Tensor(a, a);" + rest);
  };
  EXPECT_THAT(after_squaring("b = reciprocal(s);c = gt.Scalar(s, 5);return s, b, c"),
              ElementsAre("...O", "...O", "...O"));
  EXPECT_THAT(after_squaring("b = flip(s, [0]);c = cat([s, a]);return b, c"),
              ElementsAre(".O..", "...O...."));
  EXPECT_THAT(after_squaring("b = sum.dim_IntList(s, [0]);c = mm(s, a);return b, c"),
              ElementsAre(".O", "..OO"));
  EXPECT_THAT(after_squaring("b = argmax(s, 1);v, i = max.dim(s, 0);return b, v, i"),
              ElementsAre(".O", ".O", ".O"));
  EXPECT_THAT(after_squaring("m = gt.Scalar(a, 5);b = where.self(m, a, s);return b"), ElementsAre("...."));
  EXPECT_THAT(after_squaring("r = select.int(s, 0, 1);zero_(r);return s"), ElementsAre("...."));
  EXPECT_THAT(after_squaring("m = gt.Scalar(s, 5);b = view.dtype(m, int16);c = clone(b);return c"),
              ElementsAre(".O"));
  EXPECT_THAT(after_squaring("b = clone(a);c = clone(a);_foreach_add_.List([b, c], [a, s]);return b, c"),
              ElementsAre("....", "...O"));
}

TEST(Overflow, LeavesTheOtherElementsChecked) {
  const std::string body = "s = mul.Tensor(a, a);b = div.Tensor(s, a);return b";
  EXPECT_FALSE(is_caught(kHalves, body, "b = clone(a);return b"));
  EXPECT_TRUE(is_caught(kHalves, body, "b = neg(a);return b"));
}

TEST(Overflow, IsNoExcuseWhereEveryFormulaAgrees) {
  EXPECT_THAT(excuses("float32, [2], [1, 100]", "b = exp(a);return b"), ElementsAre(".."));
  EXPECT_THAT(excuses("float16, [2], [0, -1]", "b = log(a);return b"), ElementsAre(".."));
  EXPECT_THAT(excuses("float32, [3], [inf, 1, -inf]", "v, i = sort(a);return v, i"),
              ElementsAre("...", "..."));
}

TEST(Overflow, ArisesWhereFormulasDiffer) {
  const std::string infinite = "float32, [2, 2], [1, 2, 3, inf]";
  EXPECT_THAT(excuses(infinite, "b = to.dtype(a, int32);return b"), ElementsAre("...O"));
  EXPECT_THAT(excuses("float32, [2], [1, 200]", "b = to.dtype(a, int8);return b"), ElementsAre(".O"));
  EXPECT_THAT(excuses(infinite, "z = to.dtype(a, complex64);b = mul.Tensor(z, z);return b"),
              ElementsAre("...O"));
  EXPECT_THAT(excuses(infinite, "v, m, r = native_layer_norm(a, [2], None, None, 0.5);return m"),
              ElementsAre(".O"));
  EXPECT_THAT(excuses("float32, [2, 2], [1e25, 2, 3, 4]", "b = layer_norm(a, [2]);return b"),
              ElementsAre("OO.."));
  EXPECT_THAT(excuses("float32, [2], [1, inf]",
                      "x = ones([2, 2]);s = ones([2]);v, m, r = native_batch_norm(x, a, None, s, s, False, "
                      "0.5, 0.5);return v"),
              ElementsAre(".O.O"));
  EXPECT_THAT(
      excuses("float32, [2], [1, inf]", "h = full([2], 1e30);b = addcmul(a, h, h, value=-1);return b"),
      ElementsAre(".O"));
  EXPECT_THAT(
      excuses("float32, [1, 1, 4], [inf, 1, 2, 3]",
              "w = ones([1, 1, 2]);b = convolution(a, w, None, [1], [1], [1], False, [0], 1);return b"),
      ElementsAre("OO..."));
}

TEST(Overflow, ArisesInASumOnlyIfItsOrderMatters) {
  EXPECT_THAT(
      excuses("float32, [2, 3], [3e38, 3e38, -3e38, 3e38, 3e38, 1]", "b = sum.dim_IntList(a, [1]);return b"),
      ElementsAre("O."));
}

TEST(Overflow, FollowsTheBackward) {
  const std::string input = std::string(kHalves) + ", requires_grad=True";
  EXPECT_THAT(excuses(input, "s = mul.Tensor(a, a);b = sin(s);return b"), ElementsAre("...O", "...O"));
  EXPECT_THAT(excuses(input, "s = mul.Tensor(a, a);sin_(s);return s"), ElementsAre("...O", "...O"));
  EXPECT_THAT(excuses("float32, [2], [0, 4], requires_grad=True", "b = sqrt(a);return b"),
              ElementsAre("..", "O."));
  // This backward reads only an intermediate that the composite has saved.
  EXPECT_THAT(
      excuses(input,
              "s = mul.Tensor(a, a);t = tensor(int64, [2], [0, 1]);b = cross_entropy_loss(s, t);return b"),
      ElementsAre("O", "..OO"));
}

TEST(Overflow, MayNotDecideASizeAnIndexOrANumber) {
  const std::string compared = "s = mul.Tensor(a, a);m = gt.Scalar(s, 5);";
  EXPECT_EQ(invalid_code_of(kHalves, compared + "b = masked_select(a, m)"), InvalidCode::OutOfRange);
  EXPECT_EQ(invalid_code_of(kHalves, compared + "i = to.dtype(m, int64);b = gather(a, 0, i)"),
            InvalidCode::OutOfRange);
  EXPECT_EQ(invalid_code_of(kHalves, compared + "y = any(m);n = item(y)"), InvalidCode::OutOfRange);
  EXPECT_THAT(excuses(kHalves, "s = mul.Tensor(a, a);m = gt.Scalar(a, 2);b = masked_select(s, m);return b"),
              ElementsAre(".O"));
}

constexpr const char* kExposed = "u = t(a);h = mul.Tensor(u, 2);s = as_strided(h, [2], [1]);";

TEST(Layout, ExcusesOnlyWhatAnExposingViewReaches) {
  const auto after = [](const std::string& rest) { return excuses("float32, [2, 2]", kExposed + rest); };
  EXPECT_THAT(after("r = add.Tensor(s, 1);return h, s, r"), ElementsAre("....", "LL", "LL"));
  EXPECT_THAT(after("v = select.int(s, 0, 1);w = select.int(a, 0, 0);r = cat([w, s]);return v, r"),
              ElementsAre("L", "..LL"));
  EXPECT_THAT(after("zero_(s);r = neg(a);return h, r"), ElementsAre("LLLL", "...."));
  EXPECT_THAT(after("c = as_strided_copy(h, [2], [1]);return c"), ElementsAre("LL"));
  EXPECT_THAT(after("c = clone(a);set_.source_Tensor(c, s);set_.source_Tensor(s, a);return c, s"),
              ElementsAre("LL", "...."));
}

TEST(Layout, FollowsTheBackward) {
  const auto gradient = [](const std::string& body) {
    return excuses("float32, [2, 2, 2], requires_grad=True",
                   "p, q = unbind.int(a);u = t(p);h = mul.Tensor(u, 2);" + body)
        .back();
  };
  EXPECT_EQ(gradient("s = as_strided(h, [2], [1]);r = neg(q);return s, r"), "LLLL....");
  EXPECT_EQ(gradient("s = as_strided(h, [2], [1]);zero_(s);r = neg(q);return h, r"), "LLLL....");
  EXPECT_EQ(gradient("s = as_strided(h, [2], [1]);neg_(h);r = neg(q);return s, r"), "LLLL....");
  EXPECT_EQ(gradient("s = as_strided(h, [2], [1]);d = detach(s);r = mul.Tensor(q, d);return r"), "....LLLL");
}

TEST(Layout, WidensNoBoundAndHidesNoOverflow) {
  const Reference reference =
      observe_reference(on("float32, [2, 2], requires_grad=True", kExposed + std::string("return s")));
  ASSERT_EQ(reference.invalid, "");
  EXPECT_THAT(reference.run[0].gradients[0].values->tolerance, ElementsAre());
  EXPECT_THAT(
      excuses("float16, [2, 2], [1, 300, 3, 4]", kExposed + std::string("r = mul.Tensor(s, s);return r")),
      ElementsAre("LO"));
}

TEST(Layout, SaysWhenItDecidesASize) {
  const auto decides = [](const std::string& rest) {
    return observe_reference(on("float32, [2, 2]", kExposed + rest)).layout_decides_a_size;
  };
  EXPECT_FALSE(decides("n = sym_stride.int(a, 0);r = neg(s)"));
  EXPECT_TRUE(decides("n = sym_stride.int(h, 0)"));
  EXPECT_TRUE(decides("r = nonzero(s)"));
}

TEST(RoundTrip, ACastThatIsCastStraightBackMustLoseItsDigits) {
  const std::string there_and_back = "b = to.dtype(a, float16);c = to.dtype(b, float32);return c";
  for (const char* input : {"float32, [2], [2049, 1.0003]", "float32, [1], [1e6]"}) {
    EXPECT_TRUE(is_caught(input, there_and_back, "c = clone(a);return c"));
    EXPECT_FALSE(is_caught(input, there_and_back, there_and_back));
  }
}

TEST(RoundTrip, ACastThatIsComputedWithOnlyRounds) {
  EXPECT_FALSE(is_caught("float32, [2], [2049, 1.0003]",
                         "b = to.dtype(a, float16);n = neg(b);c = to.dtype(n, float32);return c",
                         "c = neg(a);return c"));
}

TEST(RoundTrip, ARoundedValueAtATieMayGoEitherWay) {
  const std::string rest = "b = to.dtype(s, float16);c = to.dtype(b, float32);return c";
  EXPECT_FALSE(
      is_caught("float32, [1], [6147]", "s = div.Tensor(a, 3);" + rest, "s = full([1], 2049.0002);" + rest));
  EXPECT_TRUE(
      is_caught("float32, [1], [6146]", "s = div.Tensor(a, 3);" + rest, "c = div.Tensor(a, 3);return c"));
}

constexpr const char* kZeros = "float32, [2], [-0.0, 0.0]";

TEST(ZeroSign, CountsWhereItIsFixed) {
  const std::string same = "b = clone(a);return b";
  EXPECT_TRUE(is_caught(kZeros, "b = add.Tensor(a, 0);return b", same));
  EXPECT_TRUE(is_caught(kZeros, "b = add.Tensor(a, 0);return b", same, observe_without_tolerances));
  EXPECT_TRUE(is_caught(kZeros, "b = neg(a);return b", same));
  EXPECT_TRUE(is_caught(kZeros, "b = flip(a, [0]);return b", same));
  EXPECT_TRUE(
      is_caught(kZeros, "z = add.Tensor(a, 0);b = reciprocal(z);return b", "b = reciprocal(a);return b"));
}

TEST(ZeroSign, IsOpenWhereAChoiceOrAnOrderDecidesIt) {
  const std::string positive = "b = abs(a);return b";
  EXPECT_FALSE(is_caught(kZeros, "b = relu(a);return b", positive));
  EXPECT_FALSE(is_caught(kZeros, "r = relu(a);b = mul.Tensor(r, 2);return b", positive));
  EXPECT_FALSE(is_caught(kZeros, "b = cumsum(a, 0);return b", "b = clone(a);return b"));
  const std::string as_a_number = "m = amin(a);n = item(m);b = full([1], n);return b";
  EXPECT_FALSE(is_caught(kZeros, as_a_number, "b = full([1], 0.0);return b"));
  EXPECT_FALSE(is_caught(kZeros, as_a_number, "b = full([1], -0.0);return b"));
  // Only the first element has a choice.
  EXPECT_TRUE(is_caught(kZeros, "b = relu(a);return b", "b = neg(a);return b"));
}

TEST(ZeroSign, APoleIsADivisorOfOpenSign) {
  EXPECT_EQ(invalid_code_of(kZeros, "b = reciprocal(a)"), InvalidCode::None);
  EXPECT_EQ(invalid_code_of(kZeros, "m = amax(a);b = reciprocal(m)"), InvalidCode::Pole);
  EXPECT_EQ(invalid_code_of(kZeros, "m = amax(a);b = pow.Tensor_Scalar(m, -1)"), InvalidCode::Pole);
  EXPECT_EQ(invalid_code_of(kZeros, "s = sum(a);b = div.Tensor(a, s)"), InvalidCode::Pole);
}

}  // namespace
}  // namespace stridefuzz::oracle
