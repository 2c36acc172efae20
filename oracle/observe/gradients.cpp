#include <ATen/EmptyTensor.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "oracle/eager/tensors.h"
#include "oracle/observe/observe.h"
#include "oracle/validity/eager_bugs.h"
#include "oracle/validity/overflows.h"
#include "support/activity.h"

namespace stridefuzz::oracle {
namespace {

namespace autograd = torch::autograd;

/// Visits each node of the tensors' history once, depth first. It rebuilds no stale view.
template <typename Visit>
void walk_history(const Tensors& tensors, const Visit& visit) {
  std::vector<decltype(autograd::Edge::function)> pending;
  std::unordered_set<decltype(autograd::Edge::function)> seen;
  for (const at::Tensor& tensor : tensors) {
    const autograd::AutogradMeta* meta =
        tensor.defined() ? autograd::impl::get_autograd_meta(tensor) : nullptr;
    if (meta != nullptr) pending.push_back(meta->grad_fn_);
  }
  while (!pending.empty()) {
    const auto node = std::move(pending.back());
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    for (const autograd::Edge& edge : node->next_edges()) pending.push_back(edge.function);
    visit(*node);
  }
}

using Ranks = std::unordered_map<const void*, std::size_t>;  // Of the gradients that each leaf has got.

IllDefined another_shape() {
  return {InvalidCode::ReshapedLeaf, "a leaf gets a gradient of a shape that it no longer has"};
}

/// Autograd would keep such a gradient as it is, broadcast it or raise, by who else holds it and by
/// the order in which gradients arrive.
bool accumulates_another_shape(autograd::Node& node, Ranks& ranks) {
  const auto* accumulator = dynamic_cast<autograd::AccumulateGrad*>(&node);
  if (accumulator == nullptr) return false;
  const c10::SymIntArrayRef given = node.input_metadata(0).shape_as_dim_vector();
  c10::SymIntArrayRef present = accumulator->variable.sym_sizes();
  while (present.size() > given.size() && present.front() == 1) present = present.slice(1);
  const bool is_only_rank =
      ranks.try_emplace(accumulator->variable.unsafeGetTensorImpl(), given.size()).first->second ==
      given.size();
  return present != given || !is_only_rank;
}

/// It applies the forward's offset to whatever storage its gradient happens to lie in.
bool reads_before_its_gradient(const autograd::Node& node, const Tensors& incoming) {
  const bool is_offset = !incoming.empty() && incoming[0].defined() && incoming[0].is_contiguous() &&
                         incoming[0].storage().nbytes() > incoming[0].nbytes();
  return is_offset && node.name().starts_with("AsStridedScatterBackward");
}

at::Tensor tangent_for(const at::Tensor& root, std::int64_t place) {
  const at::Tensor tangent = at::detail::empty_cpu(root.sizes(), root.scalar_type());
  auto* element = static_cast<char*>(tangent.storage().mutable_data());
  for (std::int64_t i = 0; i < tangent.numel(); ++i, element += tangent.itemsize()) {
    encode(element, dtype_of(root.scalar_type()), static_cast<double>((i + place) % 5 + 1));
  }
  return root.is_cpu() ? tangent : tangent.to(root.device());
}

}  // namespace

GradientProbe::GradientProbe(const Tensors& arguments) {
  if (std::ranges::none_of(arguments, [](const at::Tensor& input) { return input.requires_grad(); })) return;
  std::unordered_set<const void*> known;
  const auto add = [&](const at::Tensor& leaf, std::string name) {
    if (known.insert(leaf.unsafeGetTensorImpl()).second) leaves_.emplace_back(std::move(name), leaf);
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) add(arguments[i], fmt::format("input {}", i));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const at::Tensor root = arguments[i].is_view() ? at::Tensor(arguments[i]._base()) : arguments[i];
    add(root, fmt::format("the base of input {}", i));
    walk_history({root}, [&](autograd::Node& node) {
      if (auto* accumulator = dynamic_cast<autograd::AccumulateGrad*>(&node))
        add(accumulator->variable, fmt::format("a leaf behind input {}", i));
    });
  }
}

GradientProbe::~GradientProbe() {
  walk_history(places_, [](autograd::Node& node) { node.release_variables(); });
  // An accumulator holds its leaf, which may since have got a history that leads to it.
  for (const at::Tensor& place : places_) {
    if (autograd::AutogradMeta* meta = place.defined() ? autograd::impl::get_autograd_meta(place) : nullptr)
      meta->grad_fn_.reset();
  }
}

void GradientProbe::watch(const Tensors& places, std::size_t inputs, Validity* validity) {
  places_ = places;
  inputs_ = inputs;
  validity_ = validity;
  for (std::size_t place = inputs; place < places.size() / 2; ++place)
    leaves_.emplace_back(fmt::format("output {}", place - inputs), places[place]);
  seen_ = std::make_shared<Seen>();
  measure_history();
}

void GradientProbe::measure_history() {
  if (validity_ == nullptr) return;
  walk_history(places_, [&](autograd::Node& node) {
    if (!node.post_hooks().empty()) return;
    const auto measure = [seen = seen_, &node](const Tensors& outgoing, const Tensors& incoming) {
      seen->has_run = true;
      for (const Tensors* gradients : {&outgoing, &incoming}) {
        for (const at::Tensor& gradient : *gradients) {
          if (!gradient.defined() || gradient.layout() != c10::kStrided || !is_within_its_storage(gradient))
            continue;
          const Elements elements = elements_of(gradient);
          seen->extent.include(elements);
          seen->precision = std::min(seen->precision, precision_of(elements.dtype));
          for (std::size_t i = 0; !seen->extent.all_finite && i < elements.size(); ++i)
            seen->has_an_infinity |= is_infinite(elements, i);
        }
      }
      if (reads_before_its_gradient(node, incoming))
        seen->invalid_code = meets(EagerBug::AsStridedScatterOffset);
      // For the backwards in `after`, which nothing looks at beforehand.
      if (Ranks ranks; accumulates_another_shape(node, ranks)) seen->invalid_code = another_shape();
      return outgoing;
    };
    node.add_post_hook(std::make_unique<autograd::utils::LambdaPostHook>(measure));
  });
}

/// Autograd can give two leaves one memory as their `.grad`, and a later backward then adds to it twice.
void GradientProbe::refuse_shared_gradients() const {
  std::unordered_map<const void*, const void*> owners;
  for (const auto& [name, leaf] : leaves_) {
    const autograd::AutogradMeta* meta = autograd::impl::get_autograd_meta(leaf);
    if (meta == nullptr || !meta->grad_.defined()) continue;
    if (owners.try_emplace(storage_id(meta->grad_), meta).first->second != meta)
      throw meets(EagerBug::SharedGrad);
  }
}

Ints GradientProbe::roots() const {
  Ints roots;
  for (std::size_t place = 0; place < places_.size() / 2 + inputs_; ++place) {
    if (places_[place].defined() && has_grad_fn(places_[place]).value_or(false))
      roots.push_back(static_cast<std::int64_t>(place));
  }
  return roots;
}

void GradientProbe::backward(const Ints& roots) {
  Tensors tensors;
  Tensors tangents;
  for (const std::int64_t place : roots) {
    const at::Tensor& root = places_[place];
    if (!root.defined() || !has_grad_fn(root).value_or(false)) continue;
    tensors.push_back(root);
    tangents.push_back(tangent_for(root, place));
  }
  if (validity_ != nullptr) {
    Ranks ranks;
    walk_history(tensors, [&](autograd::Node& node) {
      if (accumulates_another_shape(node, ranks)) throw another_shape();
    });
    refuse_shared_gradients();
  }
  measure_history();
  const auto run = [&] {
    const EagerScope eager;
    if (!tensors.empty()) autograd::backward(tensors, tangents);
  };
  validity_ != nullptr ? validity_->run_backward(run) : run();
  if (seen_->invalid_code) throw IllDefined(*seen_->invalid_code);
}

bool GradientProbe::may_have_rounded() const {
  // Six spare bits leave room for sums that the other side orders differently.
  return seen_ && seen_->has_run &&
         (validity_->errors().has_rounded() || seen_->has_an_infinity ||
          !seen_->extent.fits(seen_->precision - 6));
}

std::vector<Gradient> GradientProbe::gradients() const {
  std::vector<Gradient> found;
  found.reserve(leaves_.size());
  for (const auto& [name, leaf] : leaves_) {
    const autograd::AutogradMeta* meta = autograd::impl::get_autograd_meta(leaf);
    found.push_back({name});
    if (meta == nullptr || !meta->grad_.defined()) continue;
    Elements& values = found.back().values.emplace(elements_of(meta->grad_));
    if (validity_ == nullptr) continue;
    const ErrorAnalysis& errors = validity_->errors();
    values.tolerance = errors.rounding_decides_a_gradient()
                           ? std::vector<double>(values.size() * parts_of(values.dtype), INFINITY)
                           : errors.bounds().of(meta->grad_);
    values.excuses = excuses_in(errors.marks_of_gradient(meta->grad_));
  }
  return found;
}

}  // namespace stridefuzz::oracle
