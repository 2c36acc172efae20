// The engine on tensors that live on a device, against the stand-in.

#include "fuzzers/measure/gpu.h"

#include <c10/core/StreamGuard.h>
#include <torch/csrc/autograd/function.h>

#include "corpus/format/testing.h"
#include "engine/runtime/function.h"
#include "fuzzers/measure/stand_in/stand_in.h"
#include "support/errors.h"

namespace stridefuzz {
namespace {

using oracle::Tensors;

class OnADevice : public testing::Test {
 protected:
  /// Afterwards the log has the engine's call alone.
  Tensors run(const std::string& text) {
    program_ = brief_case(text);
    inputs_ = gpu_.upload(oracle::arguments_of_call(program_, 0));
    stand_in::log() = {};
    return engine::CompiledFunction(program_.fn, false, options_, gpu_.backend())(inputs_);
  }

  void expect_as_in_eager(const Tensors& outputs) {
    const Tensors on_host = oracle::arguments_of_call(program_, 0);
    expect_equal(outputs, oracle::Frame(on_host).run(program_.fn));
    expect_equal(inputs_, on_host);
  }

  void expect_equal(const Tensors& on_device, const Tensors& expected) {
    const Tensors actual = gpu_.download(on_device);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(on_device[i].device(), gpu_.device());
      EXPECT_TRUE(actual[i].equal(expected[i])) << "tensor " << i;
    }
  }

 private:
  Gpu gpu_;
  engine::Options options_;
  Case program_;
  Tensors inputs_;
};

constexpr const char* kMatrix = ";call:;x = tensor(float32, [16, 20]);return x";

TEST_F(OnADevice, KernelsGoToTheCurrentStreamAndNothingIsCopied) {
  const c10::StreamGuard stream(c10::Stream(c10::Stream::UNSAFE, {c10::kCUDA, 0}, 7));
  const Tensors outputs = run(std::string("fn(a):;v = t(a);neg_(v);b = mm(v, a);return b, v") + kMatrix);
  EXPECT_EQ(stand_in::log().launches, 2);
  EXPECT_EQ(stand_in::log().copied_bytes, 0);
  EXPECT_EQ(stand_in::log().allocations, 0);
  EXPECT_EQ(std::bit_cast<std::int64_t>(stand_in::log().latest_stream), 7);
  expect_as_in_eager(outputs);
}

TEST_F(OnADevice, AnInputThatGrowsKeepsItsElements) {
  expect_as_in_eager(
      run(std::string("fn(a):;resize_(a, [17, 20]);r = select.int(a, 0, 16);fill_.Scalar(r, 3)") + kMatrix));
}

TEST_F(OnADevice, ASizeFromDataIsAllThatComesToTheHost) {
  const Tensors outputs =
      run(std::string("fn(a):;m = gt.Scalar(a, 9);b = masked_select(a, m);return b") + kMatrix);
  EXPECT_LE(stand_in::log().copied_bytes, 16);
  expect_as_in_eager(outputs);
}

TEST_F(OnADevice, TheBackwardRunsThereToo) {
  const Tensors outputs =
      run("fn(a):;b = mul.Tensor(a, a);return b;call:;x = tensor(float32, [3], requires_grad=True);return x");
  const at::Tensor x =
      oracle::arguments_of_call(brief_case("fn(a):;neg_(a);call:;x = tensor(float32, [3]);return x"), 0)[0];
  const at::NoGradGuard no_grad;
  expect_equal((*outputs[0].grad_fn())({outputs[0]}), {x.pow(3).mul(2)});
}

TEST(TheInterpreter, RefusesTensorsOnADevice) {
  const Case program = brief_case(std::string("fn(a):;neg_(a)") + kMatrix);
  const engine::Options options;
  engine::CompiledFunction compiled(program.fn, false, options, engine::make_interpreter());
  EXPECT_THAT(message_from<Refusal>([&] { compiled(Gpu().upload(oracle::arguments_of_call(program, 0))); }),
              HasSubstr("no tensors on cuda:0"));
}

}  // namespace
}  // namespace stridefuzz
