#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/testing.h"
#include "engine/codegen/cuda.h"
#include "engine/runtime/backend.h"
#include "engine/runtime/function.h"
#include "oracle/eager/frame.h"
#include "oracle/targets/engine_target.h"
#include "oracle/targets/registry.h"

namespace stridefuzz::oracle {
namespace {

using engine::Instruction;

constexpr const char* kMatrix = ";call:;x = tensor(float32, [4, 6]);return x";
constexpr const char* kLeaf = ";call:;x = tensor(float32, [2, 3], requires_grad=True);return x";

Verdict check(const Case& program, const engine::Options& options = {}, const std::string& name = "engine") {
  return check_case(*make_engine_target({.name = name}, options), program);
}

Compilations compiled(const Case& program, const engine::Options& options = {}) {
  const Verdict verdict = check(program, options);
  EXPECT_EQ(verdict.status, Status::Agreed) << (verdict.failed() ? verdict.worst().message : verdict.reason);
  return compile_case(program, options);
}

std::string analysis_of(const std::string& text) {
  const Case program = brief_case(text);
  const auto compilation = compiled(program).at(0);
  return engine::print_analysis(compilation->analysis, program.fn, compilation->shapes);
}

void expect_one_kernel(const std::string& fn, std::size_t buffers) {
  const engine::Executable forward = compiled(brief_case(fn + kMatrix)).at(0)->forward;
  ASSERT_EQ(forward.steps.size(), 1);
  EXPECT_FALSE(forward.steps[0].copy);
  EXPECT_EQ(forward.buffers.size(), buffers);
}

TEST(Kernels, AWriteIsOneKernelAndNoCopy) { expect_one_kernel("fn(a):;add_.Scalar(a, 1)", 1); }

TEST(Kernels, TenPointwiseOperatorsAreOneKernelAndNoCopy) {
  expect_one_kernel("fn(a):" + repeated(";a = add.Tensor(a, 1);a = mul.Tensor(a, 2)", 5) + ";return a", 2);
  expect_one_kernel("fn(a):" + repeated(";add_.Tensor(a, 1);mul_.Tensor(a, 2)", 5), 1);
}

TEST(Kernels, LoopsOverOneRunOfMemoryFuseWhateverTheirShapes) {
  expect_one_kernel("fn(a):;v = view(a, [-1]);neg_(v);b = add.Tensor(a, 1);return b", 2);
  expect_one_kernel("fn(a):;v = view(a, [-1]);neg_(v);b = sum.dim_IntList(a, [1]);return b", 2);
}

std::string cuda_of(const std::string& text, const engine::Options& options = {}) {
  const Case program = brief_case(text);
  EXPECT_EQ(check(program, options, "engine:host").status, Status::Agreed) << text;
  return engine::print_cuda(compiled(program, options).at(0)->executables(), program.fn)
      .substr(engine::cuda_prelude().size());
}

TEST(Kernels, NoProductOfValuesCanBeFused) {
  EXPECT_THAT(cuda_of("fn(a):;b = addcmul(a, a, a);return b;call:;x = tensor(float32, [3]);return x"),
              HasSubstr("+ product("));
}

TEST(Kernels, LongRowsGoInVectorsWithATailAtAnyAlignment) {
  const std::string text =
      "dynamic;fn(a):;v = t(a);b = contiguous(v);neg_(a);return b;call:;x = tensor(float32, [35, 33]);return "
      "x;"
      "call:;x = tensor(float32, [3, 2], offset=1);return x;call:;x = tensor(float32, [64, 5], "
      "offset=2);return x";
  EXPECT_THAT(cuda_of(text),
              testing::AllOf(HasSubstr("load<4>"), HasSubstr("% 8"), testing::Not(HasSubstr("long long"))));
  EXPECT_THAT(cuda_of(text, {.wide_indices = true}), HasSubstr("const long long thread"));
  EXPECT_THAT(cuda_of("fn(a):;neg_(a);call:;x = tensor(float16, [64]);return x"), HasSubstr("load<8>"));
}

TEST(Kernels, ALongReductionIsSplitAndStillRightForOtherSizes) {
  for (const char* sum : {"sum(a)", "sum.dim_IntList(a, [0])"}) {
    const Case program = brief_case(fmt::format(
        "dynamic;fn(a):;b = {};return b;call:;x = ones([70, 33]);return x;call:;x = ones([33, 67]);return x",
        sum));
    const Compilations all = compiled(program);
    ASSERT_EQ(all.size(), 1);
    EXPECT_EQ(all[0]->forward.steps.size(), 2);
  }
}

TEST(Kernels, AReductionCompilesAgainForAnotherClassOfSize) {
  std::string text = "dynamic;fn(a):;b = sum(a);return b";
  for (const char* sizes : {"4, 4", "4, 6", "64, 64", "70, 90", "5, 5"})
    text += fmt::format(";call:;x = ones([{}]);return x", sizes);
  const Compilations all = compiled(brief_case(text));
  ASSERT_EQ(all.size(), 2);
  EXPECT_FALSE(all[0]->forward.steps[0].launch.kernel.shared);
  EXPECT_TRUE(all[1]->forward.steps[0].launch.kernel.shared);
}

TEST(Kernels, ShortRowsShareABlock) {
  const std::string text =
      "fn(a):;b = sum.dim_IntList(a, [1]);return b;call:;x = tensor(float32, [17, 64]);return x";
  EXPECT_THAT(cuda_of(text), HasSubstr("// 3 blocks"));
}

TEST(Kernels, AProductGoesInTilesWhicheverWayItsFactorsLie) {
  for (const char* product : {"c = mm(a, b)", "v = t(b);c = mm(a, v)", "v = t(a);c = mm(v, b)"}) {
    for (const char* dtype : {"float32", "int64", "bfloat16", "complex64"}) {
      std::string text = fmt::format("dynamic;fn(a, b):;{};return c", product);
      for (const int side : {17, 31})
        text += fmt::format(";call:;x = tensor({0}, [{1}, {1}]);y = tril(x);return x, y", dtype, side);
      EXPECT_THAT(cuda_of(text), testing::ContainsRegex("__shared__ .*(544|1088)")) << text;
    }
  }
}

TEST(Kernels, AGridThatNoDeviceTakesIsRefused) {
  EXPECT_EQ(engine::grid_for({}, std::int64_t{1} << 38).blocks, 1 << 30);
  EXPECT_THROW(engine::grid_for({}, std::int64_t{1} << 39), Refusal);
}

TEST(Guards, ASelectedIndexMustLieInsideItsDim) {
  const Case program = brief_case(
      "dynamic;fn(a):;b = select.int(a, 0, 3);c = clone(b);return c;call:;x = tensor(float32, [4]);return x;"
      "call:;x = tensor(float32, [3]);return x");
  const engine::Options options;
  engine::CompiledFunction function(program.fn, true, options, engine::make_interpreter());
  function(arguments_of_call(program, 0));
  EXPECT_THAT(message_from<std::exception>([&] { function(arguments_of_call(program, 1)); }),
              HasSubstr("outside a dim"));
}

TEST(Kernels, AnIndexPastItsDimFaultsEvenInsideTheBuffer) {
  const Case program = brief_case(
      "fn(a, i):;b = index_select(a, 1, i);return b;call:;p = tensor(float32, [3, 4]);x = narrow(p, 1, 0, 2);"
      "i = tensor(int64, [1], start=2);return x, i");
  const engine::Options options;
  for (const std::shared_ptr<engine::Backend>& backend :
       {engine::make_interpreter(), std::shared_ptr<engine::Backend>(engine::make_host_backend())}) {
    engine::CompiledFunction function(program.fn, false, options, backend);
    EXPECT_THAT(message_from<std::exception>([&] { function(arguments_of_call(program, 0)); }),
                HasSubstr("out of bounds"));
  }
}

TEST(Kernels, AReductionLoadsSeveralTermsBeforeItStoresAny) {
  const auto cuda_for = [](int dim) {
    return cuda_of(fmt::format(
        "dynamic;fn(a):;neg_(a);b = sum.dim_IntList(a, [{}]);return b;call:;x = tensor(float32, [35, 33]);"
        "return x;call:;x = tensor(float32, [3, 6], offset=1);return x",
        dim));
  };
  EXPECT_THAT(cuda_for(1), HasSubstr("load<4>"));
  EXPECT_THAT(cuda_for(0), HasSubstr("Vector<4, float>"));
}

TEST(Kernels, IndicesAreWideForAStorageThatNeedsIt) {
  const Case program = brief_case(std::string("dynamic;fn(a):;neg_(a)") + kMatrix);
  const auto narrow = compiled(program).at(0);
  engine::Signature signature{{{.sizes = {4, 6}, .strides = {6, 1}, .storage = 0}}, {0}, {96}};
  Ints facts = signature.facts();
  EXPECT_TRUE(narrow->admits(facts, {}));
  signature.storage_bytes = {std::int64_t{1} << 33};
  facts = signature.facts();
  EXPECT_FALSE(narrow->admits(facts, {}));
  EXPECT_EQ(engine::compile(program.fn, signature, true, {}, {})->forward.index, DType::Int64);
}

TEST(Guards, ADynamicPointwiseCaseCompilesOnceForAllSizesAboveOne) {
  std::string text = "fn(a, b):;c = add.Tensor(a, b);mul_.Tensor(a, c);return c";
  for (const char* sizes : {"3, 3", "2, 2", "2, 7", "7, 2", "300, 5"})
    text += fmt::format(";call:;x = tensor(float32, [{0}]);y = tensor(float32, [{0}]);return x, y", sizes);
  EXPECT_EQ(compiled(brief_case("dynamic;" + text)).size(), 1);
  EXPECT_EQ(compiled(brief_case(text)).size(), 5);
}

TEST(Guards, OverlappingInputsAfterSeparateOnesCompileAgain) {
  const std::string apart = ";call:;x = tensor(float32, [3]);y = tensor(float32, [3]);return x, y";
  const auto slices_from = [](int start) {
    return fmt::format(
        ";call:;p = tensor(float32, [8]);x = narrow(p, 0, 0, 3);y = narrow(p, 0, {}, 3);return x, y", start);
  };
  const std::string fn = "dynamic;fn(a, b):;add_.Scalar(a, 1);c = mul.Tensor(a, b);return c";
  EXPECT_EQ(compiled(brief_case(fn + apart + slices_from(1) + apart)).size(), 2);
  EXPECT_EQ(compiled(brief_case(fn + slices_from(4) + slices_from(5) + slices_from(1))).size(), 2);
}

TEST(Guards, TwoHundredAliasedInputsWork) {
  std::vector<std::string> names;
  std::string writes;
  std::string slices;
  for (int i = 0; i < 200; ++i) {
    names.push_back(fmt::format("x{}", i));
    writes += fmt::format(";add_.Scalar(x{0}, {0})", i);
    slices += fmt::format(";x{0} = narrow(p, 0, {0}, 3)", i);
  }
  const std::string call =
      fmt::format(";call:;p = tensor(float32, [203]){};return {}", slices, fmt::join(names, ", "));
  const std::string text = fmt::format("fn({}):{}{}{}", fmt::join(names, ", "), writes, call, call);
  EXPECT_EQ(compiled(brief_case(text)).size(), 1);
  EXPECT_EQ(compiled(brief_case("dynamic;" + text)).size(), 1);
}

TEST(Guards, ASizeFromDataIsASymbolAboveOne) {
  const auto compilations = [](std::initializer_list<int> counts) {
    std::string text =
        "fn(a):;m = gt.Scalar(a, 0);v = masked_select(a, m);s = squeeze(v);b = neg(s);return b";
    for (const int count : counts)
      text += fmt::format(";call:;x = tensor(float32, [6], start={});return x", count - 5);
    return compiled(brief_case(text)).size();
  };
  EXPECT_EQ(compilations({3, 2, 6}), 1);
  EXPECT_EQ(compilations({3, 1, 0, 4, 1}), 3);
}

TEST(Guards, AProbeLeavesTheInputsAlone) {
  EXPECT_EQ(compiled(brief_case(std::string("fn(a):;add_.Scalar(a, -5);n = nonzero(a);return n") + kMatrix))
                .at(0)
                ->probes.size(),
            1);
}

TEST(HalfPrecision, ConvertsAsLibTorchDoes) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    for (int bits = 0; bits < 1 << 16; ++bits) {
      const auto given = static_cast<std::uint16_t>(bits);
      const float value = engine::half_value(given, dtype);
      if (std::isnan(value)) continue;
      ASSERT_EQ(value, decode(reinterpret_cast<const char*>(&given), dtype).real()) << bits;
      // Half way to the next one is the hardest to round.
      const float between = value / 2 + engine::half_value(given + 1, dtype) / 2;
      std::uint16_t expected = 0;
      encode(reinterpret_cast<char*>(&expected), dtype, std::isnan(between) ? value : between);
      ASSERT_EQ(engine::half_bits(std::isnan(between) ? value : between, dtype), expected) << bits;
    }
  }
}

TEST(Analysis, AddmmTakesAComplexBeta) {
  const std::string fn = "fn(a):;b = addmm(a, a, a, beta=complex(1.0, 2.0));return b";
  EXPECT_EQ(compiled(brief_case(fn + ";call:;x = tensor(complex64, [2, 2]);return x")).size(), 1);
}

TEST(Analysis, NamesEveryKindOfOutput) {
  const auto kinds = [](const std::string& body) { return analysis_of("fn(a):;b = neg(a);" + body + kLeaf); };
  EXPECT_THAT(kinds("return b"), HasSubstr(" non_alias;"));
  EXPECT_THAT(kinds("return a"), HasSubstr(" is_input;"));
  EXPECT_THAT(kinds("v = t(a);return v"), HasSubstr(" alias_of_input;"));
  EXPECT_THAT(kinds("v = t(b);return v"), HasSubstr(" unsafe_view_alias;"));
  EXPECT_THAT(kinds("v = t(b);w = view(b, [6]);return v, w"),
              testing::AllOf(HasSubstr(" alias_of_intermediate_save_as_output;"),
                             HasSubstr(" alias_of_intermediate;")));
  EXPECT_THAT(kinds("v = t(b);return b, v"), HasSubstr(" alias_of_intermediate_base_is_user_output;"));
}

TEST(Analysis, AViewTakenWhileAnInputIsAwayDoesNotAliasIt) {
  const std::string text = analysis_of(std::string("fn(a):;home = detach(a);b = neg(a);set_.source_Tensor(a, "
                                                   "b);v = t(a);set_.source_Tensor(a, home);return v") +
                                       kMatrix);
  EXPECT_THAT(text, testing::AllOf(HasSubstr(" non_alias;"), HasSubstr("not mutated")));
}

TEST(Autograd, ALoneViewLosesItsBaseOnlyUnderTheOption) {
  const Case program = brief_case(std::string("fn(a):;b = neg(a);v = t(b);return v") + kLeaf);
  const Verdict held_to_everything = check(program, {.drop_lone_base = true}, "engine");
  EXPECT_EQ(check(program).status, Status::Agreed);
  ASSERT_TRUE(held_to_everything.failed());
  EXPECT_EQ(held_to_everything.worst().check, "bases");
  EXPECT_EQ(check_case(*make_target({.drop_lone_base = true}), program).status, Status::Agreed);
}

TEST(Autograd, RecomputingSavesFewerBuffers) {
  const Case program = brief_case("fn(a):" + repeated(";a = sin(a)", 6) + ";return a" + kLeaf);
  EXPECT_EQ(compiled(program).at(0)->backwards.at(0).backward.buffers.size(), 1);
  EXPECT_EQ(compiled(program, {.recompute = false}).at(0)->backwards.at(0).backward.buffers.size(), 5);
}

TEST(Autograd, OnlyABufferThatNobodyElseSeesIsDonated) {
  const auto donates = [](const std::string& rest) {
    const Case program = brief_case("fn(a):;s = add.Tensor(a, 1);b = mul.Tensor(s, s);" + rest + kLeaf);
    return std::ranges::any_of(compiled(program).at(0)->backwards,
                               [](const auto& b) { return b.donating.has_value(); });
  };
  EXPECT_TRUE(donates("return b"));
  EXPECT_FALSE(donates("return b, s"));
  EXPECT_FALSE(donates("with no_grad:; set_.source_Tensor(a, s);return b"));
}

TEST(Autograd, ASecondDerivativeIsRefused) {
  const Verdict verdict = check(brief_case(std::string("fn(a):;b = mul.Tensor(a, a);return b") + kLeaf +
                                           ";after(a, b):;backward(b, create_graph=True)"));
  EXPECT_EQ(verdict.status, Status::Refused);
  EXPECT_THAT(verdict.reason, HasSubstr("create_graph=True"));
}

TEST(Provenance, ReachesEveryDumpAndKernelOfTheBackward) {
  const Case program =
      brief_case(std::string("fn(a):;s = neg(a);b = mul.Tensor(s, a) @stage=\"norm\";return b") + kLeaf);
  const std::string provenance = "seq 1, line 4: b = mul.Tensor(s, a) @stage=\"norm\"";
  int dumps = 0;
  const auto observe = [&](std::string_view graph, std::string_view stage, const engine::Module& module) {
    EXPECT_THAT(engine::print_module(module, program.fn), HasSubstr(provenance))
        << graph << " after " << stage;
    dumps += graph == "forward" ? 0 : 1;
  };
  const auto compilation = compile_case(program, {.observe = observe}).at(0);
  EXPECT_EQ(dumps, engine::standard_pipeline().size());
  EXPECT_THAT(engine::print_cuda({&compilation->backwards.at(0).keeping}, program.fn),
              HasSubstr("// " + provenance));

  const auto forget_history = [](engine::Analysis& analysis) {
    analysis.tracer[analysis.outputs[0]].grad_fn = {};
  };
  EXPECT_THAT(check(program, {.on_analysis = forget_history}).worst().message,
              HasSubstr("seq 1, line 4 @stage=\"norm\""));
}

/// Checks a case whose forward kernels have been through `spoil`.
Verdict with_spoiled_kernels(const std::string& text, const std::function<void(engine::Launch&)>& spoil,
                             const std::string& name = "engine") {
  const auto on_compilation = [&](engine::Compilation& compilation) {
    for (auto& step : compilation.forward.steps) spoil(step.launch);
  };
  return check(brief_case(text), {.on_compilation = on_compilation}, name);
}

void drop(Instruction::Op op, engine::Launch& launch) {
  std::ranges::replace(launch.kernel.code, op, Instruction{Instruction::Op::Constant}, &Instruction::op);
}

void no_barriers(engine::Launch& launch) { drop(Instruction::Op::Barrier, launch); }

constexpr const char* kLongSum = "fn(a):;b = sum(a);return b;call:;x = tensor(float32, [300]);return x";

TEST(Interpreter, CatchesWhatIsUndefinedOnAGpu) {
  EXPECT_THAT(with_spoiled_kernels(kLongSum, no_barriers).worst().message, HasSubstr("shared memory"));

  const auto one_more = [](engine::Launch& launch) {
    for (Instruction& instruction : launch.kernel.code)
      instruction.constant.integer += instruction.constant.integer == 24 ? 1 : 0;
  };
  EXPECT_THAT(with_spoiled_kernels(std::string("fn(a):;neg_(a)") + kMatrix, one_more).worst().message,
              HasSubstr("out of bounds"));

  const auto no_stores = [](engine::Launch& launch) { drop(Instruction::Op::Store, launch); };
  EXPECT_THAT(with_spoiled_kernels(std::string("fn(a):;b = sum(a);c = add.Tensor(a, b);return c") + kMatrix,
                                   no_stores)
                  .worst()
                  .message,
              HasSubstr("unwritten memory"));

  const auto one_buffer = [](engine::Launch& launch) { std::ranges::fill(launch.buffers, 0); };
  EXPECT_THAT(with_spoiled_kernels(std::string("fn(a):;b = flip(a, [0]);return b") + kMatrix, one_buffer)
                  .worst()
                  .message,
              HasSubstr("threads race"));
}

TEST(Host, RunsTheCudaTextWithItsBarriers) {
  EXPECT_EQ(check(brief_case(kLongSum), {}, "engine:host").status, Status::Agreed);
  EXPECT_TRUE(with_spoiled_kernels(kLongSum, no_barriers, "engine:host").failed());
}

TEST(Nvrtc, CompilesAKernelAndRejectsABrokenOne) {
  const Case program = brief_case(kLongSum);
  const std::string cuda = engine::print_cuda(compiled(program).at(0)->executables(), program.fn);
  EXPECT_THAT(engine::compile_to_ptx(cuda, "sm_90"),
              testing::AllOf(HasSubstr(".target sm_90"), HasSubstr("bar.sync")));
  EXPECT_THAT(message_from<Error>([&] { engine::compile_to_ptx(cuda + "}", "sm_90"); }),
              HasSubstr("NVRTC rejects"));
}

}  // namespace
}  // namespace stridefuzz::oracle
