#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>

#include <algorithm>

#include "engine/runtime/epilogue.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

namespace autograd = torch::autograd;

/// LibTorch holds nodes by intrusive_ptr in new releases, and by shared_ptr in older ones.
template <typename T, typename... Args>
decltype(autograd::Edge::function) make_node(Args&&... args) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, T>) {
    return c10::make_intrusive<T>(std::forward<Args>(args)...);
  } else {
    return std::make_shared<T>(std::forward<Args>(args)...);
  }
}

class ScalingHook : public autograd::FunctionPreHook {
 public:
  ScalingHook(std::size_t slot, std::int64_t factor) : slot_(slot), factor_(factor) {}

  autograd::variable_list operator()(const autograd::variable_list& grads) override {
    autograd::variable_list scaled = grads;
    if (scaled[slot_].defined()) scaled[slot_] = scaled[slot_].mul(factor_);
    return scaled;
  }

 private:
  std::size_t slot_;
  std::int64_t factor_;
};

/// Runs the kernels of one region when LibTorch's engine reaches it.
class BackwardNode : public autograd::Node {
 public:
  BackwardNode(CallContext call, const CompiledBackward& compiled, Epilogue& epilogue)
      : call_(std::move(call)), compiled_(compiled), backward_(compiled.backward) {
    const Tracer& tracer = call_.compilation->analysis.tracer;
    for (const auto& [dtype, shape] : tracer.history[backward_.region.nodes.front()].slots) {
      add_input_metadata(wrap(call_.executor.allocate(0), {kNone, dtype, {shape, Shape(shape.size(), 0)}},
                              epilogue.values()));
    }
    for (const auto& [tensor, version] : backward_.version_checks) {
      versions_.emplace_back(epilogue.counter(tracer[tensor].counter),
                             epilogue.real_version(tensor, version));
    }
    for (const LateBoundTensor& saved : backward_.saved) saved_.push_back(epilogue.tensor(saved.tensor));
    for (const PrivateBuffer& buffer : backward_.buffers)
      buffers_.push_back(epilogue.storage(buffer.forward));
  }

  std::string name() const override { return "StridefuzzBackward"; }

  void release_variables() override {
    released_ = true;
    saved_.clear();
    buffers_.clear();
  }

 protected:
  autograd::variable_list apply(autograd::variable_list&& tangents) override {
    check_that_it_can_run();
    if (std::ranges::none_of(tangents, [](const at::Tensor& tangent) { return tangent.defined(); })) {
      return autograd::variable_list(num_outputs());
    }
    std::vector<c10::Storage> storages(backward_.module.graph.storages.size());
    for (std::size_t i = 0; i < tangents.size(); ++i) bind(backward_.tangents[i], tangents[i], storages);
    for (std::size_t i = 0; i < saved_.size(); ++i) bind(backward_.saved[i], saved_[i], storages);

    // Another region may have saved the same value, and then it is not ours to give away.
    const bool donates =
        compiled_.donating && !autograd::get_current_graph_task_keep_graph() &&
        std::ranges::all_of(buffers_, [](const c10::Storage& buffer) { return buffer.unique(); });
    for (std::size_t i = 0; i < buffers_.size(); ++i) storages[backward_.buffers[i].backward] = buffers_[i];
    const Valuation& values = *call_.late;
    if (!call_.late->settle()) throw Error("the backward was compiled for other strides");
    call_.executor.run(donates ? *compiled_.donating : compiled_.keeping, values, storages);

    autograd::variable_list gradients;
    for (const Ref& gradient : backward_.gradients)
      gradients.push_back(wrap(storages[gradient.storage], gradient, values));
    return gradients;
  }

 private:
  void check_that_it_can_run() const {
    if (at::GradMode::is_enabled())
      throw Refusal("the engine does not differentiate twice: create_graph=True is not supported");
    TORCH_CHECK(!released_ || !backward_.frees_something,
                "Trying to backward through the graph a second time, but its saved buffers have been freed. "
                "Pass retain_graph=True to the first backward.");
    for (const auto& [counter, expected] : versions_) {
      TORCH_CHECK(
          counter.current_version() == expected,
          "one of the variables needed for gradient computation has been modified by an inplace operation");
    }
    TORCH_CHECK(backward_.failure.empty(), backward_.failure);
  }

  /// An undefined tangent stands for zeros.
  void bind(const LateBoundTensor& bound, at::Tensor tensor, std::vector<c10::Storage>& storages) const {
    const Valuation& values = *call_.late;
    const Shape& shape = bound.ref.shape();
    const bool was_sent = tensor.defined();
    if (!was_sent) {
      const std::array<std::int64_t, 2> zeros{};
      const c10::Storage zero = call_.executor.allocate(element_size(bound.ref.dtype));
      call_.executor.copy(zero.mutable_data(), zeros.data(), zero.nbytes());
      tensor = wrap(zero, bound.ref.with({shape, Shape(shape.size(), 0)}), values);
    }
    // Only the caller's own derivatives send a tangent with a lazy sign.
    if (bound.tensor == TensorId::None && (tensor.is_conj() || tensor.is_neg()))
      tensor = tensor.resolve_conj().resolve_neg();
    if (Signs{tensor.is_conj(), tensor.is_neg()} != bound.ref.signs)
      throw Refusal(
          "the engine cannot follow a saved tensor that is conjugated between forward and backward");
    if (tensor.sizes() != c10::IntArrayRef(evaluate(shape, values))) {
      throw Refusal(
          "the engine cannot follow a saved tensor that changes shape between forward and backward");
    }
    std::size_t fact = bound.first_fact;
    for (const std::int64_t stride : tensor.strides()) call_.late->set(fact++, stride);
    call_.late->set(fact, tensor.storage_offset());
    call_.late->set(fact + 1, static_cast<std::int64_t>(tensor.storage().nbytes()));
    if (bound.tensor == TensorId::None) call_.late->set(fact + 2, was_sent ? 1 : 0);
    storages[bound.ref.storage] = tensor.storage();
  }

  CallContext call_;
  const CompiledBackward& compiled_;
  const Backward& backward_;
  std::vector<std::pair<c10::VariableVersion, std::int64_t>> versions_;
  std::vector<at::Tensor> saved_;  // The objects themselves, so that a later set_ shows, as in eager.
  std::vector<c10::Storage> buffers_;
  bool released_ = false;
};

/// An accumulator remembers the shape that its leaf had when the program used it.
autograd::Edge accumulator_of(const at::Tensor& leaf, const GradNode& node, const Valuation& values) {
  c10::TensorImpl& impl = *leaf.unsafeGetTensorImpl();
  const Ints sizes = leaf.sizes().vec();
  const Ints strides = leaf.strides().vec();
  autograd::AutogradMeta& meta = *autograd::impl::materialize_autograd_meta(leaf);
  const bool was_leaf = std::exchange(meta.requires_grad_, true);
  auto history = std::exchange(meta.grad_fn_, {});  // The caller's, which the program cut with detach_.
  const auto earlier = meta.grad_accumulator_.lock();
  const bool is_outdated = earlier && earlier->input_metadata(0).shape_as_dim_vector() != leaf.sym_sizes();
  if (node.replaces_accumulator || is_outdated) meta.grad_accumulator_.reset();
  impl.set_sizes_contiguous(evaluate(node.slots[0].shape, values));
  autograd::Edge edge(autograd::impl::grad_accumulator(leaf), 0);
  impl.set_sizes_and_strides(sizes, strides);
  meta.requires_grad_ = was_leaf;
  meta.grad_fn_ = std::move(history);
  return edge;
}

/// `retain_grad` would first rebuild the history of a stale view, or raise. The program called it before the
/// view went stale, so the view is made to look current.
void retain_grad_of_present_history(const at::Tensor& tensor) {
  autograd::DifferentiableViewMeta* view = autograd::impl::get_view_autograd_meta(tensor);
  if (view == nullptr) return tensor.retain_grad();
  const std::uint32_t version = view->get_attr_version();
  view->set_attr_version(tensor._version());
  tensor.retain_grad();
  view->set_attr_version(version);
}

}  // namespace

void attach_history(const CallContext& call, Epilogue& epilogue) {
  const Analysis& analysis = call.compilation->analysis;
  const Tracer& tracer = analysis.tracer;

  std::vector<autograd::Edge> real(tracer.history.size());
  for (std::size_t id = 0; id < real.size(); ++id) {
    const GradNode& node = tracer.history[id];
    if (node.kind == GradNode::Kind::Accumulator)
      real[id] = accumulator_of(epilogue.tensor(node.tensor), node, epilogue.values());
    if (node.kind != GradNode::Kind::Caller) continue;
    const autograd::AutogradMeta& meta = *autograd::impl::get_autograd_meta(epilogue.tensor(node.tensor));
    real[id] = {meta.grad_fn_, meta.output_nr_};
  }
  const auto real_edge = [&](Edge edge) {
    return autograd::Edge(real[edge.node].function, real[edge.node].input_nr + edge.slot);
  };
  for (const CompiledBackward& compiled : call.compilation->backwards) {
    const auto node = make_node<BackwardNode>(call, compiled, epilogue);
    for (const Edge edge : compiled.backward.region.next) node->add_next_edge(real_edge(edge));
    real[compiled.backward.region.nodes.front()] = {node, 0};
  }

  for (std::size_t id = 0; id < real.size(); ++id) {
    if (!real[id].is_valid()) continue;
    for (const auto& [slot, factor] : tracer.history[id].hooks)
      real[id].function->add_tensor_pre_hook(std::make_unique<ScalingHook>(real[id].input_nr + slot, factor));
  }

  for (const TensorId id : analysis.visible_tensors()) {
    const TensorState& state = tracer[id];
    const at::Tensor& tensor = epilogue.tensor(id);
    if (state.is_grad_leaf && state.dropped_accumulator && state.accumulator == kNone)
      autograd::impl::materialize_autograd_meta(tensor)->grad_accumulator_.reset();
    if (!state.grad_fn.exists() && analysis.is_on_entry(id) &&
        analysis.entry[static_cast<int>(id)].grad_fn.exists())
      autograd::impl::set_gradient_edge(tensor, {});  // By detach_.
    if (!state.grad_fn.exists() || tracer.history[state.grad_fn.node].kind == GradNode::Kind::Caller)
      continue;
    if (state.base == TensorId::None) {
      autograd::impl::rebase_history(tensor, real_edge(state.grad_fn));  // This moves a retain_grad hook too.
      continue;
    }
    autograd::impl::set_gradient_edge(tensor, real_edge(state.grad_fn));
    autograd::impl::get_view_autograd_meta(tensor)->set_attr_version(
        epilogue.real_version(id, state.grad_fn_version));
  }
  for (const TensorId id : analysis.visible_tensors()) {
    if (tracer[id].retains_grad && tracer[id].grad_fn.exists())
      retain_grad_of_present_history(epilogue.tensor(id));
  }
}

}  // namespace stridefuzz::engine
