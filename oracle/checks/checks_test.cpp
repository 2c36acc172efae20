#include "oracle/checks/checks.h"

#include "corpus/format/testing.h"
#include "oracle/observe/observe.h"

namespace stridefuzz::oracle {
namespace {

/// A target that runs `wrong` where the case says `right`.
struct Fault {
  std::string check;
  std::string right;
  std::string wrong;
  std::string call = "p = tensor(float32, [3, 2]);x = slice.Tensor(p, 0, 1);return x";
  std::string after;
};

constexpr const char* kLeaf = "x = tensor(float32, [2, 2], requires_grad=True);return x";

const std::vector<Fault>& faults() {
  static const std::vector<Fault> all{
      {"values", "b = add.Tensor(a, 1);return b", "b = add.Tensor(a, 2);return b"},
      {"input-storages", "zero_(a)", "m = as_strided(a, [5], [1], 1);zero_(m)"},
      {"base-values", "b = clone(a);v = select.int(b, 0, 0);return v",
       "b = clone(a);v = select.int(b, 0, 0);w = select.int(b, 0, 1);zero_(w);return v"},
      {"later-values", "b = clone(a);return b", "b = alias(a);return b", "x = tensor(float32, [2]);return x",
       "after(a, b):;zero_(a)"},
      {"gradients", "b = add.Tensor(a, a);return b", "d = detach(a);b = add.Tensor(a, d);return b", kLeaf},
      {"gradient-presence", "b = mul.Tensor(a, 0);return b", "b = zeros_like(a);return b", kLeaf},
      {"backward-stops", "b = mul.Tensor(a, a);return b", "c = clone(a);b = mul.Tensor(c, c);return b", kLeaf,
       "after(a, b):;with no_grad:; zero_(a)"},
      {"dtypes", "b = clone(a);return b", "b = to.dtype(a, float64);return b"},
      {"sizes", "b = view(a, [4]);return b", "b = view(a, [1, 4]);return b"},
      {"shared-storage", "b = mul.Tensor(a, 1);return b", "b = data(a);return b",
       "x = tensor(float32, [0]);return x"},
      {"write-through", "z = zeros([2]);v = select.int(z, 0, 0);return z, v",
       "z = zeros([2]);v = select.int(z, 0, 1);return z, v"},
      {"returned-inputs", "return a", "b = alias(a);return b"},
      {"output-identity", "b = neg(a);c = detach(b);return b, c", "b = neg(a);return b, b"},
      {"input-bases", "b = t(a);return b", "v = t(a);b = detach(v);return b"},
      {"common-bases", "b = neg(a);v = t(b);w = view(b, [4]);return v, w",
       "b = neg(a);v = t(b);w = _unsafe_view(b, [4]);return v, w", kLeaf},
      {"bases", "b = neg(a);v = view(b, [4]);return v", "b = neg(a);v = _unsafe_view(b, [4]);return v"},
      {"requires-grad", "b = detach(a);return b", "b = alias(a);return b", kLeaf},
      {"is-leaf", "with no_grad:; b = t(a);return b", "b = t(a);return b", kLeaf},
      {"errors", "b = view(a, [4]);return b", "b = view(a, [5]);return b"},
      {"version-moves", "neg_(a)", "with preserve_version(a):; neg_(a)"},
      {"version-stays", "d = data(a);neg_(d)", "neg_(a)"},
      {"versions", "neg_(a);neg_(a)", "mul_.Tensor(a, 1)"},
      {"shared-counters", "b = detach(a);return b", "b = data(a);return b"},
      {"input-layouts", "b = slice.Tensor(a, 0, 1);return b", "b = slice.Tensor(a, 0, 0, 1);return b"},
      {"significant-strides", "v = t(a);b = clone(v);return b", "v = t(a);b = contiguous(v);return b"},
      {"layouts", "b = clone(a);return b", "b = neg(a);return b",
       "x = tensor(float32, [0, 2], strides=[1, 1]);return x"},
  };
  return all;
}

Verdict verdict_on(const Fault& fault, const std::string& body, const Contract& contract) {
  const auto with = [&](const std::string& fn) {
    return brief_case("fn(a):;" + fn + ";call:;" + fault.call + ";" + fault.after);
  };
  const Case program = with(fault.right);
  const Block planted = with(body).fn;
  const Reference reference = observe_reference(program);
  EXPECT_EQ(reference.invalid, "");
  const Run run =
      observe(program, [&](Tensors& arguments) { return Frame(arguments).run(planted); }, reference);
  return compare(reference.run, run, contract, &program.fn);
}

TEST(Checks, EachFailsOnItsPlantedFaultAndNotOnEager) {
  for (const Check& check : all_checks()) {
    SCOPED_TRACE(check.name);
    // Only a Python program or a simulated GPU has these, so they have tests of their own.
    if (check.name == "state" || check.name == "rejections" || check.name == "kernels") continue;
    const auto fault = std::ranges::find(faults(), check.name, &Fault::check);
    ASSERT_NE(fault, faults().end()) << "it has no planted fault";
    const Verdict verdict = verdict_on(*fault, fault->wrong, {.promised = {fault->check}});
    EXPECT_TRUE(verdict.failed() && verdict.worst().check == check.name &&
                verdict.worst().kind == check.kind);
    EXPECT_EQ(verdict_on(*fault, fault->right, Contract::everything()).status, Status::Agreed);
  }
}

TEST(Checks, PlainValuesOfStateAreComparedByPath) {
  const auto difference = [](std::map<std::string, PlainValue> state) {
    oracle::Run eager(1);
    oracle::Run target(1);
    eager[0].state = {{"net.steps", 2.0}, {"net.loss", 0.5}};
    eager[0].number_tolerance.least_relative = 0.6;
    target[0].state = std::move(state);
    const Verdict verdict = compare(eager, target, {.promised = {"state"}}, nullptr);
    return verdict.failed() ? verdict.worst().message : "";
  };
  EXPECT_EQ(difference({{"net.steps", 2.0}, {"net.loss", 0.51}, {"net._mark", "True"}}), "");
  EXPECT_EQ(difference({{"net.steps", 1.0}, {"net.loss", 0.5}}),
            "net.steps is 2 in eager, and 1 on the target");
  EXPECT_EQ(difference({{"net.steps", 2.0}}), "net.loss is 0.5 in eager, and missing on the target");
}

TEST(Checks, AMismatchGivesBothSides) {
  const Fault& fault = faults().front();
  EXPECT_EQ(
      verdict_on(fault, fault.wrong, Contract::everything()).worst().message,
      "output 0 (b, seq 0, line 3) differs at element 0: eager has [4, 5, 6, 7], the target [5, 6, 7, 8]");
}

TEST(Checks, AMissedBestEffortFailsOnlyWhenTightened) {
  const Fault& fault = faults().back();
  Contract contract{.best_effort = {fault.check}};
  const Verdict noted = verdict_on(fault, fault.wrong, contract);
  EXPECT_EQ(noted.status, Status::Agreed);
  EXPECT_THAT(noted.notes, testing::ElementsAre(HasSubstr(fault.check)));
  contract.tighten();
  EXPECT_TRUE(verdict_on(fault, fault.wrong, contract).failed());
}

TEST(Checks, AFingerprintDropsWhatVaries) {
  EXPECT_EQ(fingerprint_of("size 3 of 'x' is not in [1, 2]\nmore"),
            fingerprint_of("size 12 of 'arg' is not in [0]"));
  EXPECT_EQ(fingerprint_of("offset 9 needs 52 bytes of 16"),
            fingerprint_of("offset s4 needs 4*s33*(s18 - 1) + 4*u7 - 1 bytes of 4*s9**2"));
  EXPECT_EQ(fingerprint_of("x, which is output 0 of Fill2, is"),
            fingerprint_of("x, which is output 1 of Add, is"));
  EXPECT_NE(fingerprint_of("sizes_ is wrong"), fingerprint_of("size_ is wrong"));
  EXPECT_NE(fingerprint_of("size 3 is wrong"), fingerprint_of("stride 3 is wrong"));
}

}  // namespace
}  // namespace stridefuzz::oracle
