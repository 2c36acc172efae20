#include "oracle/validity/families.h"

#include <array>
#include <unordered_map>
#include <utility>

#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr auto kFamilies = std::to_array<std::pair<Arithmetic, std::string_view>>({
    {Arithmetic::Move,
     " clone contiguous to type_as reshape flatten atleast_1d dropout conj real copy fill zero cat stack flip"
     " roll repeat constant_pad_nd diag_embed where masked_fill maximum minimum amax amin max min clamp"
     " clamp_min clamp_max neg abs relu index index_select gather take embedding scatter index_fill"
     " fill_diagonal masked_select nonzero sort topk tril triu tensor scalar_tensor eye zeros ones full"
     " zeros_like ones_like full_like new_zeros new_ones new_full bitwise_and bitwise_or bitwise_xor"
     " bitwise_not _conj_physical conj_physical slice_backward select_backward diagonal_backward"
     " max_pool2d_with_indices masked_scatter_backward threshold_backward record_grad "},
    {Arithmetic::Sum, " add sub rsub "},
    {Arithmetic::Product, " mul div true_divide square reciprocal "},
    {Arithmetic::LongSum, " sum sum_to_size cumsum trace mean "},
    {Arithmetic::Scatter,
     " index_add scatter_add index_put _index_put_impl put unfold_backward embedding_dense_backward "},
    {Arithmetic::Contraction, " mm bmm addmm mv dot matmul convolution "},
    {Arithmetic::Jump,
     " floor ceil round trunc frac sign floor_divide remainder fmod eq ne lt le gt ge logical_and logical_or"
     " logical_xor logical_not any all isnan count_nonzero argmax argmin item _local_scalar_dense _unique2 "},
});

}  // namespace

bool is_among(std::string_view family, std::string_view families) {
  if (family.empty()) return false;
  for (std::size_t at = 0; (at = families.find(family, at)) != std::string_view::npos; ++at) {
    if (families[at - 1] == ' ' && families[at + family.size()] == ' ') return true;
  }
  return false;
}

std::string_view without_foreach(std::string_view family) {
  constexpr std::string_view kPrefix = "_foreach_";
  return family.substr(family.starts_with(kPrefix) ? kPrefix.size() : 0);
}

Arithmetic arithmetic_of(std::string_view family) {
  if (family.ends_with("_copy") || family.ends_with("_scatter")) return Arithmetic::Move;
  static const auto by_family = [] {
    std::unordered_map<std::string_view, Arithmetic> all;
    for (const auto& [arithmetic, families] : kFamilies) {
      for (const std::string_view name : split(families, " ")) all.emplace(name, arithmetic);
    }
    return all;
  }();
  const auto found = by_family.find(family);
  return found == by_family.end() ? Arithmetic::Other : found->second;
}

bool has_a_formula_that_cancels(std::string_view family) {
  return is_among(
      family,
      " expm1 log1p tanh sinh asinh atanh erfc elu celu selu gelu softplus mish log_sigmoid logit"
      " special_ndtr lgamma digamma sinc log_softmax _log_softmax logsumexp logaddexp logcumsumexp"
      " layer_norm native_layer_norm native_group_norm native_batch_norm"
      " native_layer_norm_backward native_group_norm_backward native_batch_norm_backward"
      " log_sigmoid_forward log_sigmoid_backward _log_softmax_backward_data"
      " gelu_backward silu_backward mish_backward triplet_margin_loss ");
}

bool is_divisor(std::string_view family, std::string_view argument) {
  if (family == "addcdiv") return argument == "tensor2";
  if (family == "reciprocal" || family == "rsqrt") return argument == "self";
  return argument != "self" && is_among(family, " div true_divide floor_divide remainder fmod ");
}

bool saves_a_rounded_intermediate(std::string_view family) {
  return is_among(
      family, " cross_entropy_loss rms_norm _fused_rms_norm group_norm instance_norm layer_norm batch_norm ");
}

bool is_cast(std::string_view family) { return is_among(family, " to _to_copy type_as copy "); }

bool is_untagged_pointwise(std::string_view family) {
  return is_cast(family) ||
         is_among(family,
                  " clone contiguous fill masked_fill where floor_divide rsub gelu leaky_relu _conj_physical"
                  " gelu_backward leaky_relu_backward silu_backward threshold_backward ");
}

bool passes_nan_on(std::string_view family) {
  switch (arithmetic_of(family)) {
    case Arithmetic::Move: return !works_on_rows(family) && family != "nonzero";
    case Arithmetic::LongSum:
    case Arithmetic::Scatter:
    case Arithmetic::Contraction: return true;
    default: break;
  }
  return is_among(family,
                  " var std linear softmax _softmax log_softmax _log_softmax avg_pool2d nll_loss_forward"
                  " cross_entropy_loss rms_norm layer_norm group_norm batch_norm native_layer_norm"
                  " native_group_norm native_batch_norm _fused_adam _fused_adamw _softmax_backward_data"
                  " _log_softmax_backward_data avg_pool2d_backward max_pool2d_with_indices_backward"
                  " nll_loss_backward convolution_backward native_layer_norm_backward"
                  " native_group_norm_backward native_batch_norm_backward ");
}

bool works_on_rows(std::string_view family) {
  return is_among(family, " any all count_nonzero argmax argmin sort argsort topk ");
}

bool chooses_by_size(std::string_view family) {
  return returns_indices(family) ||
         is_among(family, " maximum minimum amax amin clamp clamp_min clamp_max relu ");
}

bool returns_indices(std::string_view family) {
  return is_among(family, " max min sort topk max_pool2d_with_indices ");
}

}  // namespace stridefuzz::oracle
