// The engine on tensors that live on a device, against the stand-in.

#include <c10/core/StreamGuard.h>
#include <torch/csrc/autograd/function.h>
#include <torch/library.h>

#include "corpus/format/testing.h"
#include "engine/runtime/function.h"
#include "fuzzers/measure/stand_in/stand_in.h"
#include "fuzzers/measure/workloads.h"
#include "oracle/eager/devices.h"
#include "oracle/targets/engine_target.h"
#include "support/errors.h"

namespace stridefuzz {
namespace {

using oracle::copies_on;
using oracle::first_gpu;
using oracle::Tensors;

class OnADevice : public testing::Test {
 protected:
  /// Afterwards the log has the engine's call alone.
  Tensors run(const std::string& text) {
    program_ = brief_case(text);
    inputs_ = copies_on(first_gpu(), oracle::arguments_of_call(program_, 0));
    stand_in::log() = {};
    return engine::CompiledFunction(program_.fn, false, options_, backend_)(inputs_);
  }

  void expect_as_in_eager(const Tensors& outputs) {
    const Tensors on_host = oracle::arguments_of_call(program_, 0);
    expect_equal(outputs, oracle::Frame(on_host).run(program_.fn));
    expect_equal(inputs_, on_host);
  }

  void expect_equal(const Tensors& on_device, const Tensors& expected) {
    const Tensors actual = copies_on(c10::kCPU, on_device);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(on_device[i].device(), first_gpu());
      EXPECT_TRUE(actual[i].equal(expected[i])) << "tensor " << i;
    }
  }

 private:
  std::shared_ptr<engine::Backend> backend_ = engine::make_cuda_backend();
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

TEST_F(OnADevice, ALargeLaunchMeetsAtItsBarriers) {
  expect_as_in_eager(
      run("fn(a):;v = t(a);b = mm(a, v);return b;call:;x = tensor(int64, [260, 20]);return x"));
}

TEST_F(OnADevice, TheBackwardRunsThereToo) {
  const Tensors outputs =
      run("fn(a):;b = mul.Tensor(a, a);return b;call:;x = tensor(float32, [3], requires_grad=True);return x");
  const at::Tensor x =
      oracle::arguments_of_call(brief_case("fn(a):;neg_(a);call:;x = tensor(float32, [3]);return x"), 0)[0];
  const at::NoGradGuard no_grad;
  expect_equal((*outputs[0].grad_fn())({outputs[0]}), {x.pow(3).mul(2)});
}

oracle::Verdict check_on_the_device(const std::string& text, engine::Options options = {}) {
  const auto target =
      oracle::make_engine_target({.name = "engine:cuda", .device = "cuda"}, std::move(options));
  stand_in::log() = {};
  return oracle::check_case(*target, brief_case(text));
}

TEST(CudaEagerAsTheReference, CatchesAWrongKernelWithoutMovingABuffer) {
  const std::string text = std::string("fn(a):;v = t(a);add_.Scalar(v, 1234);return v") + kMatrix;
  EXPECT_EQ(check_on_the_device(text).status, oracle::Status::Agreed);
  EXPECT_EQ(stand_in::log().allocations, 0);
  const auto add_one_more = [](engine::Compilation& compilation) {
    for (engine::Instruction& instruction : compilation.forward.steps[0].launch.kernel.code) {
      if (instruction.constant == engine::Number::of_real(1234))
        instruction.constant = engine::Number::of_real(1235);
    }
  };
  const oracle::Verdict verdict = check_on_the_device(text, {.on_compilation = add_one_more});
  ASSERT_TRUE(verdict.failed());
  EXPECT_EQ(verdict.worst().kind, oracle::Kind::Values);
}

TEST(CudaEagerAsTheReference, LeavesNoRightAnswerForAKernelThatNeverRuns) {
  const std::string text =
      "fn(a):;s = sum.dim_IntList(a, [0]);return s;call:;x = tensor(float32, [3, 77]);return x";
  const engine::Options idle{
      .on_compilation = [](engine::Compilation& compilation) { compilation.forward.steps.clear(); }};
  EXPECT_TRUE(check_on_the_device(text, idle).failed());

  // Without the poison, the answer is there.
  const Case program = brief_case(text);
  const Tensors inputs = copies_on(first_gpu(), oracle::arguments_of_call(program, 0));
  const at::Tensor answer = copies_on(c10::kCPU, oracle::Frame(inputs).run(program.fn))[0];
  engine::CompiledFunction unchecked(program.fn, false, idle, engine::make_cuda_backend());
  EXPECT_TRUE(copies_on(c10::kCPU, unchecked(inputs))[0].equal(answer));
}

TEST(CudaEagerAsTheReference, DoesNotBlameTheEngineForWhatTheGpuLacks) {
  torch::Library library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  library.impl("neg",
               [](const at::Tensor& /*self*/) -> at::Tensor { TORCH_CHECK(false, "not implemented"); });
  const oracle::Verdict verdict = check_on_the_device(std::string("fn(a):;b = neg(a);return b") + kMatrix);
  EXPECT_EQ(verdict.invalid_code, oracle::InvalidCode::Device);
  EXPECT_THAT(verdict.reason, HasSubstr("not implemented"));
}

TEST(TheWorkloads, FitTheLimitsOfACaseAtTheirFullSize) {
  for (const Workload& workload : workloads()) {
    const Case program = workload.program(kFullSide);
    EXPECT_NO_THROW(oracle::compile_case(program, {})) << workload.name;
  }
  EXPECT_EQ(ballast(kFullSide).nbytes(), 1U << 30);
}

TEST(TheInterpreter, RefusesTensorsOnADevice) {
  const Case program = brief_case(std::string("fn(a):;neg_(a)") + kMatrix);
  const engine::Options options;
  engine::CompiledFunction compiled(program.fn, false, options, engine::make_interpreter());
  EXPECT_THAT(
      message_from<Refusal>([&] { compiled(copies_on(first_gpu(), oracle::arguments_of_call(program, 0))); }),
      HasSubstr("no tensors on cuda:0"));
}

}  // namespace
}  // namespace stridefuzz
