#include "engine/analysis/signature.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace stridefuzz::engine {
namespace {

/// Appends the tensor's facts to `expected`: sizes, strides, offset.
Layout bind_layout(const TensorFacts& tensor, const std::string& name, bool dynamic, Shapes& shapes,
                   Shape& expected) {
  Layout layout{{tensor.sizes.begin(), tensor.sizes.end()},
                {tensor.strides.begin(), tensor.strides.end()},
                tensor.offset};
  const std::size_t first = expected.size();
  const std::size_t rank = tensor.sizes.size();
  if (dynamic) {
    for (std::size_t dim = 0; dim < rank; ++dim) {
      if (tensor.sizes[dim] > 1)
        layout.sizes[dim] =
            shapes.symbol(fmt::format("{}.size{}", name, dim), first + dim, tensor.sizes[dim], 2);
    }
    // A stride that continues an inner dim is written as that product, so that loops can collapse.
    std::vector<std::size_t> order(rank);
    std::iota(order.rbegin(), order.rend(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t dim) { return tensor.strides[dim]; });
    Shape products;
    for (const std::size_t dim : order) {
      const std::int64_t stride = tensor.strides[dim];
      if (stride > 1) {
        const auto known = std::ranges::find(products, stride, &SymInt::hint);
        layout.strides[dim] = known != products.end() ? *known
                                                      : shapes.symbol(fmt::format("{}.stride{}", name, dim),
                                                                      first + rank + dim, stride, 2);
      }
      products.push_back(layout.sizes[dim] * layout.strides[dim]);
    }
    layout.offset = shapes.symbol(name + ".offset", first + 2 * rank, tensor.offset, 0);
  }
  expected.insert(expected.end(), layout.sizes.begin(), layout.sizes.end());
  expected.insert(expected.end(), layout.strides.begin(), layout.strides.end());
  expected.push_back(layout.offset);
  return layout;
}

bool assume_equal(const Layout& a, const Layout& b) {
  const auto is_same = [](SymInt x, SymInt y) { return assume(x == y); };
  return is_same(a.offset, b.offset) && std::ranges::equal(a.sizes, b.sizes, is_same) &&
         std::ranges::equal(a.strides, b.strides, is_same);
}

/// The caller's own steps cannot be read, but these lead to the same elements.
ViewReplay steps_between(const Ref& base, const Ref& view, bool is_made_by_strides) {
  const bool is_retyped = is_complex(view.dtype) != is_complex(base.dtype);
  if (!is_retyped && view.signs == base.signs) return {};
  ViewReplay steps;
  if (base.signs != Signs{}) steps.emplace_back(base.signs);
  const bool ends_complex = is_retyped && is_complex(view.dtype);
  if (is_retyped && !ends_complex) steps.emplace_back(Retyping{});
  // A layout has an absolute offset, which is wrong in a gradient. Eager has no such step unless it is
  // needed.
  const Layout layout = ends_complex ? retyped(view).layout : view.layout;
  if (is_made_by_strides || !assume_equal(replayed(base, steps).layout, layout)) steps.emplace_back(layout);
  if (ends_complex) steps.emplace_back(Retyping{});
  if (view.signs != Signs{}) steps.emplace_back(view.signs);
  return steps;
}

}  // namespace

Ints Signature::structure() const {
  Ints key(arguments.begin(), arguments.end());
  key.reserve(key.size() + 8 * tensors.size());
  for (const TensorFacts& tensor : tensors) {
    const int flags = (tensor.is_grad_leaf ? 1 : 0) | (tensor.has_grad_fn ? 2 : 0) |
                      (tensor.grad_fn_is_stale ? 4 : 0) | (tensor.signs.is_conj ? 8 : 0) |
                      (tensor.signs.is_neg ? 16 : 0) | (tensor.is_made_by_strides ? 32 : 0);
    key.insert(key.end(), {static_cast<int>(tensor.dtype), std::ssize(tensor.sizes), tensor.storage,
                           tensor.counter, tensor.base, static_cast<int>(tensor.origin), flags});
    key.push_back(tensor.as_made ? std::ssize(tensor.as_made->sizes) : -1);
    if (const auto& made = tensor.as_made) {
      for (const Ints& part : {made->sizes, made->strides, {made->offset}})
        key.insert(key.end(), part.begin(), part.end());
    }
  }
  return key;
}

Ints Signature::facts() const {
  Ints numbers = storage_bytes;
  numbers.reserve(numbers.size() + 8 * tensors.size());
  for (const TensorFacts& tensor : tensors) {
    numbers.insert(numbers.end(), tensor.sizes.begin(), tensor.sizes.end());
    numbers.insert(numbers.end(), tensor.strides.begin(), tensor.strides.end());
    numbers.push_back(tensor.offset);
  }
  return numbers;
}

Shape bind_inputs(const Signature& signature, const std::vector<std::string>& names, bool dynamic,
                  Shapes& shapes, Tracer& tracer) {
  // A storage's size is a symbol even under static shapes: few programs depend on it.
  Shape expected;
  for (const std::int64_t bytes : signature.storage_bytes) {
    expected.push_back(
        shapes.symbol(fmt::format("storage{}.bytes", expected.size()), expected.size(), bytes, 0));
    tracer.graph.storages.push_back({.bytes = expected.back(), .is_input = true});
  }

  std::vector<std::string> labels(signature.tensors.size());
  for (std::size_t i = signature.arguments.size(); i-- > 0;) labels[signature.arguments[i]] = names[i];
  for (std::size_t i = 0; i < signature.tensors.size(); ++i) {
    const TensorFacts& tensor = signature.tensors[i];
    if (tensor.base != kNone && labels[tensor.base].empty()) labels[tensor.base] = labels[i] + ".base";
    TensorState state{.ref = {tensor.storage, tensor.dtype,
                              bind_layout(tensor, labels[i], dynamic, shapes, expected), kNone, tensor.signs},
                      .counter = tensor.counter,
                      .base = static_cast<TensorId>(tensor.base),
                      .origin = tensor.origin,
                      .is_grad_leaf = tensor.is_grad_leaf,
                      .grad_fn_version = tensor.grad_fn_is_stale ? -1 : 0};
    if (tensor.has_grad_fn) {
      state.grad_fn = {tracer.add_history({.kind = GradNode::Kind::Caller,
                                           .slots = {{tensor.dtype, state.ref.shape()}},
                                           .tensor = static_cast<TensorId>(i)})};
    }
    tracer.tensors.push_back(std::move(state));
    tracer.counters.resize(std::max<std::size_t>(tracer.counters.size(), tensor.counter + 1));
  }
  for (std::size_t i = 0; i < signature.tensors.size(); ++i) {
    TensorState& view = tracer.tensors[i];
    if (view.base == TensorId::None) continue;
    Ref end = view.ref;
    if (const auto& made = signature.tensors[i].as_made)
      end.layout = {{made->sizes.begin(), made->sizes.end()},
                    {made->strides.begin(), made->strides.end()},
                    made->offset};
    view.replay = steps_between(tracer[view.base].ref, end, signature.tensors[i].is_made_by_strides);
  }
  return expected;
}

}  // namespace stridefuzz::engine
