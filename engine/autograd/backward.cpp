#include "engine/autograd/backward.h"

#include <algorithm>
#include <map>

#include "engine/trace/strides.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

class RegionBuilder {
 public:
  RegionBuilder(const Tracer& forward, const std::vector<bool>& visible_storages, Shapes& shapes, Ints& facts)
      : forward_(forward), visible_storages_(visible_storages), shapes_(shapes), facts_(facts) {}

  Backward build(Region region) && {
    backward_.region = std::move(region);
    for (const int id : backward_.region.nodes) {
      const GradNode& node = forward_.history[id];
      backward_.version_checks.insert(backward_.version_checks.end(), node.saved.begin(), node.saved.end());
      backward_.frees_something =
          backward_.frees_something || node.saves_number || !node.saved.empty() || node.is_write_through_view;
    }
    try {
      trace();
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      // The forward is still well defined, and the caller may never ask for this gradient.
      return {.region = std::move(backward_.region),
              .version_checks = std::move(backward_.version_checks),
              .failure = error.what()};
    }
    backward_.module.graph = std::move(emit_.graph);
    return std::move(backward_);
  }

 private:
  void trace() {
    const int entry = backward_.region.nodes.front();
    for (const auto& [dtype, shape] : forward_.history[entry].slots) {
      const int slot = static_cast<int>(backward_.tangents.size());
      backward_.tangents.push_back(
          late_bound(fmt::format("grad{}", slot), TensorId::None, dtype, contiguous_layout(shape)));
      arrived_[{entry, slot}] = backward_.tangents.back().ref;
      entry_arrivals_.push_back(late_symbol(fmt::format("grad{}.sent", slot), 1));
    }
    for (const int id : backward_.region.nodes) propagate(id);
    for (const Edge edge : backward_.region.next) {
      backward_.gradients.push_back(emit_.materialize(emit_.load(arrived_.at(edge)),
                                                      forward_.history[edge.node].slots[edge.slot].dtype));
      emit_.graph.storages[backward_.gradients.back().storage].is_result = true;
    }
  }

  void propagate(int id) {
    const GradNode& node = forward_.history[id];
    if (!node.derivative) throw Error("the derivative of this operator is not implemented");
    emit_.statement = node.statement;
    BackwardStep step{emit_};
    for (const auto& [dtype, shape] : node.slots) {
      const auto grad = arrived_.find({id, static_cast<int>(step.grads.size())});
      step.grads.push_back(grad != arrived_.end() ? grad->second : zero_gradient(emit_, dtype, shape));
      step.arrivals.emplace_back(grad != arrived_.end() ? 1 : 0);
    }
    if (id == backward_.region.nodes.front()) step.arrivals = entry_arrivals_;
    // The hooks of a region's entry are put on its LibTorch node instead, so the caller sees their effect.
    for (const auto& [slot, factor] :
         id == backward_.region.nodes.front() ? std::vector<GradNode::Hook>() : node.hooks) {
      Ref& grad = step.grads[slot];
      grad = emit_.materialize(emit_.load(grad) *
                               emit_.constant({factor}, DType::Int64, grad.dtype, grad.shape()));
    }
    for (const GradNode::Saved& saved : node.saved) step.saved.push_back(saved_ref(saved.tensor));

    for (std::size_t input = 0; input < node.next.size(); ++input) {
      const Edge edge = node.next[input];
      if (!edge.exists()) continue;
      const Ref grad =
          fitted_gradient(emit_, node.derivative(step, input), forward_.history[edge.node].slots[edge.slot]);
      const auto [sum, is_first] = arrived_.try_emplace(edge, grad);
      if (!is_first) sum->second = emit_.materialize(emit_.load(sum->second) + emit_.load(grad));
    }
  }

  /// Eager reads a saved tensor as it is when the backward runs, so its final state is what counts.
  Ref saved_ref(TensorId tensor) {
    Ref ref = forward_[tensor].ref;
    if (visible_storages_[ref.storage]) {
      const auto known = std::ranges::find(backward_.saved, tensor, &LateBoundTensor::tensor);
      if (known != backward_.saved.end()) return known->ref;
      const std::string name = fmt::format("saved{}", backward_.saved.size());
      return backward_.saved.emplace_back(late_bound(name, tensor, ref.dtype, ref.layout, ref.signs)).ref;
    }
    auto buffer = std::ranges::find(backward_.buffers, ref.storage, &PrivateBuffer::forward);
    if (buffer == backward_.buffers.end()) {
      buffer = backward_.buffers.insert(buffer,
                                        {ref.storage, add_input(forward_.graph.storages[ref.storage].bytes)});
    }
    ref.storage = buffer->backward;
    return ref;
  }

  SymInt late_symbol(const std::string& name, SymInt likely) {
    facts_.push_back(likely.hint());
    return shapes_.symbol(name, facts_.size() - 1, likely.hint(), 0);
  }

  LateBoundTensor late_bound(const std::string& name, TensorId tensor, DType dtype, Layout layout,
                             Signs signs = {}) {
    const std::size_t first_fact = facts_.size();
    for (int dim = 0; dim < layout.rank(); ++dim)
      layout.strides[dim] = late_symbol(fmt::format("{}.stride{}", name, dim), layout.strides[dim]);
    layout.offset = late_symbol(name + ".offset", layout.offset);
    return {tensor,
            {add_input(late_symbol(name + ".bytes", 0)), dtype, std::move(layout), kNone, signs},
            first_fact};
  }

  int add_input(SymInt bytes) {
    const int storage = emit_.add_storage(bytes);
    emit_.graph.storages[storage].is_input = true;
    return storage;
  }

  const Tracer& forward_;
  const std::vector<bool>& visible_storages_;
  Shapes& shapes_;
  Ints& facts_;
  Emitter emit_;
  Backward backward_;
  Shape entry_arrivals_;
  std::map<Edge, Ref> arrived_;  // The sum of the gradients sent along each edge so far.
};

}  // namespace

std::vector<Backward> differentiate(const Analysis& analysis, const std::vector<bool>& visible_storages,
                                    Shapes& shapes, Ints& facts) {
  const Tracer& tracer = analysis.tracer;
  std::vector<Edge> exposed;
  for (const TensorId id : analysis.visible_tensors()) {
    if (tracer[id].grad_fn.exists()) exposed.push_back(tracer[id].grad_fn);
  }
  std::vector<Backward> backwards;
  for (Region& region : find_regions(tracer.history, exposed)) {
    backwards.push_back(RegionBuilder(tracer, visible_storages, shapes, facts).build(std::move(region)));
  }
  return backwards;
}

}  // namespace stridefuzz::engine
