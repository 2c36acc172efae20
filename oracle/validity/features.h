#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

#include "corpus/format/case.h"

namespace stridefuzz::oracle {

/// What a case does, as measured on the reference's real tensors.
enum class Feature : std::uint8_t {
  AliasedInputs,
  SameObjectInputs,
  OverlappingInputs,
  SelfOverlappingInput,
  StridedInput,
  OffsetInput,
  ZeroSize,
  ZeroSizeSymbolicStrides,
  SizeOneInput,
  LargeInput,
  Dynamic,
  SizesAsNumbers,
  RepeatedCalls,
  InputWrite,
  WriteThroughView,
  OverlappingWrite,
  MetadataMutation,
  Set,
  NoGrad,
  PreservedVersion,
  OutputIsInput,
  OutputViewsInput,
  OutputViewsIntermediate,
  OutputsShareStorage,
  Gradients,
  StepsAfterCall,
  SizesFromData,
  SeveralDtypes,
  HalfPrecision,
  Complex,
  ChannelsLast,
  Inexact,
  StorageResize,
  // These are read from the text. Where they mirror an enum of the format, they are in its order.
  Helper,
  Module,
  Checkpoint,
  NestedCompileRegion,
  AutogradFunction,
  CustomOp,
  TritonKernel,
  Cond,
  WhileLoop,
  Scan,
  Vmap,
  FuncGrad,
  Hook,
  RetainGrad,
  GraphBreak,
  NumberArgument,
  Parameter,
  Buffer,
  Attribute,
  Item,
  Global,
  Closure,
  KeptState,
  ReboundState,
  UnderNoGrad,
  UnderInferenceMode,
  UnderAutocast,
  Subclass,
  AutomaticDynamic,
  MarkedDynamic,
  InductorOptions,
  WarmCache,
  SpareCalls,
};

inline constexpr std::array<std::string_view, static_cast<int>(Feature::SpareCalls) + 1> kFeatureNames{
    "aliased-inputs",
    "same-object-inputs",
    "overlapping-inputs",
    "self-overlapping-input",
    "strided-input",
    "offset-input",
    "zero-size",
    "zero-size-symbolic-strides",
    "size-one-input",
    "large-input",
    "dynamic",
    "sizes-as-numbers",
    "repeated-calls",
    "input-write",
    "write-through-view",
    "overlapping-write",
    "metadata-mutation",
    "set_",
    "no-grad",
    "preserved-version",
    "output-is-input",
    "output-views-input",
    "output-views-intermediate",
    "outputs-share-storage",
    "gradients",
    "steps-after-call",
    "sizes-from-data",
    "several-dtypes",
    "half-precision",
    "complex",
    "channels-last",
    "inexact",
    "storage-resize",
    "helper",
    "module",
    "checkpoint",
    "nested-compile-region",
    "autograd-function",
    "custom-op",
    "triton-kernel",
    "cond",
    "while-loop",
    "scan",
    "vmap",
    "func-grad",
    "hook",
    "retain-grad",
    "graph-break",
    "number-argument",
    "parameter",
    "buffer",
    "attribute",
    "dict-item",
    "global",
    "closure",
    "kept-state",
    "rebound-state",
    "under-no-grad",
    "under-inference-mode",
    "under-autocast",
    "subclass",
    "automatic-dynamic",
    "marked-dynamic",
    "inductor-options",
    "warm-cache",
    "spare-calls"};

struct Features {
  std::bitset<kFeatureNames.size()> bits;

  void add(Feature feature, bool present = true) {
    if (present) bits.set(static_cast<int>(feature));
  }
  bool has(Feature feature) const { return bits.test(static_cast<int>(feature)); }
};

/// Those that the text of a case shows.
Features written_features(const Case& program);

}  // namespace stridefuzz::oracle
