#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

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
};

inline constexpr std::array<std::string_view, static_cast<int>(Feature::Inexact) + 1> kFeatureNames{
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
    "inexact"};

struct Features {
  std::bitset<kFeatureNames.size()> bits;

  void add(Feature feature, bool present = true) {
    if (present) bits.set(static_cast<int>(feature));
  }
  bool has(Feature feature) const { return bits.test(static_cast<int>(feature)); }
};

}  // namespace stridefuzz::oracle
