#pragma once

#include <array>
#include <span>

#include "corpus/format/case.h"

// Constructs: helpers, the built-ins that run them, state, and settings. Most of it means nothing in
// eager and a great deal to a compiler. This is only its syntax.
//
//   invoke(helper, operands...) @as="checkpoint"
//   cond(predicate, if_true, if_false, [operands])
//   while_loop(goes_on, step, [carried], [captured])
//   scan(step, carry, rows, [captured])
//   vmap(helper, rows, [captured])
//   func_grad(helper, input, [captured])
//
// In a Statement, the operands of `invoke` are one list too.
namespace stridefuzz {

using Helpers = std::span<const Block>;

/// What Python makes of the helper that `invoke` runs.
enum class Wrapper : std::uint8_t {
  None,
  Module,
  Checkpoint,
  NestedCompileRegion,
  AutogradFunction,
  CustomOp,
  TritonKernel
};

// Each in the order of its enum.
inline constexpr std::array<std::string_view, 7> kWrapperNames{
    "", "module", "checkpoint", "nested_compile_region", "autograd_function", "custom_op", "triton_kernel"};
inline constexpr std::array<std::string_view, 8> kPassingNames{"",          "number", "parameter", "buffer",
                                                               "attribute", "item",   "global",    "closure"};
inline constexpr std::array<std::string_view, 5> kContextNames{"", "no_grad", "inference_mode", "autocast",
                                                               "subclass"};
inline constexpr std::array<std::string_view, 3> kSymbolsNames{"", "auto", "marked"};

/// How a custom_op takes the tensors that it writes, by `@written=`.
inline constexpr std::array<std::string_view, 3> kWrittenForms{"list", "optional", "optional_list"};

/// How a triton_kernel is launched, by `@launch=`, if not directly.
inline constexpr std::array<std::string_view, 2> kLaunchForms{"autotune", "triton_op"};

/// The Inductor option for the bits in a vector of its C++. With 1, that is scalar.
inline constexpr std::string_view kVectorWidth = "cpp.simdlen";
/// What may follow "cpp.". Loops are parallel only if each thread gets `min_chunk_size` elements.
inline constexpr std::array<std::string_view, 3> kCodeOptionNames{"min_chunk_size", "simdlen", "threads"};
inline constexpr int kMostThreads = 64;

/// What may follow "triton.".
inline constexpr auto kTritonOptionNames = std::to_array<std::string_view>(
    {"divisible_by_16", "force_cooperative_reductions", "mix_order_reduction_non_strict_mode", "multi_kernel",
     "persistent_reductions", "prefer_nd_tiling", "tile_reductions"});
/// Those that are set for a GPU, and have no prefix.
inline constexpr auto kGpuOptionNames = std::to_array<std::string_view>(
    {"combo_kernels", "padding_stride_threshold", "unroll_reductions_threshold"});

/// The only other options that a case may set, since some name programs and files.
inline constexpr std::array<std::string_view, 11> kOptionNames{"aggressive_fusion",
                                                               "allow_buffer_reuse",
                                                               "comprehensive_padding",
                                                               "enable_auto_functionalized_v2",
                                                               "force_layout_optimization",
                                                               "inplace_buffers",
                                                               "loop_ordering_after_fusion",
                                                               "max_fusion_size",
                                                               "memory_planning",
                                                               "reorder_for_locality",
                                                               "reorder_for_peak_memory"};

inline bool is_state(Passing passing) { return passing >= Passing::Parameter; }

inline bool runs_helpers(std::string_view op) {
  return op == "invoke" || op == "cond" || op == "while_loop" || op == "scan" || op == "vmap" ||
         op == "func_grad";
}

/// The text of an annotation, or "".
std::string_view annotation_of(const Statement& statement, std::string_view name);
Wrapper wrapper_of(const Statement& statement);

/// What a triton_kernel's statement does to its first argument: "+", "-", "*", or "" for a copy. Empty if a
/// kernel cannot have it.
std::optional<std::string_view> kernel_operation(const Statement& statement);

/// Throws Error if there is none.
std::size_t index_of_helper(Helpers helpers, std::string_view name);
/// The names of the helpers that the statement runs.
std::vector<std::string> helpers_run_by(const Statement& statement);
void drop_unused_helpers(Block& fn);

/// Keeps `passing` empty while all parameters are plain arguments.
void set_passing(Block& fn, std::size_t parameter, Passing passing);

/// Whether a call takes over some state from the one before.
bool keeps_state(const Block& call);

bool has_options_for_graphs(const Case& program);

/// Whether it has anything of this file, apart from options for C++.
bool has_constructs(const Case& program);

}  // namespace stridefuzz
