#include "engine/trace/tracer.h"

#include <algorithm>

namespace stridefuzz::engine {
namespace {

GradNode::Slot slot_for(const Ref& ref) { return {ref.dtype, ref.shape()}; }

}  // namespace

TensorId Tracer::make_tensor(Ref ref, std::int64_t version) {
  counters.push_back({version});
  tensors.push_back({.ref = std::move(ref), .counter = static_cast<int>(counters.size()) - 1});
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Tracer::make_twin(TensorId self, Ref ref) {
  tensors.push_back({.ref = std::move(ref), .counter = (*this)[self].counter});
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Tracer::make_view(TensorId self, Layout layout, ViewOrigin origin) {
  const TensorState& parent = (*this)[self];
  const TensorId id = make_twin(self, parent.ref.with(std::move(layout)));
  TensorState& view = (*this)[id];
  view.base = parent.base == TensorId::None ? self : parent.base;
  view.origin = !grad_mode ? ViewOrigin::NoGrad : origin == ViewOrigin::Plain ? parent.origin : origin;
  view.grad_fn_version = version(self);
  view.replay = parent.replay;
  if (!view.replay.empty()) view.replay.emplace_back(view.ref.layout);
  return id;
}

TensorId Tracer::make_replayed_view(TensorId self, const ViewStep& step) {
  const TensorState& parent = (*this)[self];
  const TensorId id = make_view(self, {});
  TensorState& view = (*this)[id];
  view.ref = replayed(parent.ref, {&step, 1});
  view.replay =
      parent.replay.empty() && parent.base != TensorId::None ? ViewReplay{parent.ref.layout} : parent.replay;
  view.replay.push_back(step);
  return id;
}

TensorId Tracer::make_opaque(TensorId result) {
  const TensorId id = make_tensor((*this)[result].ref);
  (*this)[id].grad_fn = grad_fn(result);
  return id;
}

void Tracer::write(TensorId self, Array value) {
  store((*this)[self].ref, value);
  note_write(self);
}

void Tracer::note_write(TensorId self, bool bumps) {
  const TensorState& state = (*this)[self];
  if (bumps) bump(self);
  writes.resize(graph.storages.size());
  Writes& record = writes[state.ref.storage];
  record.any = true;
  record.counted = record.counted || (bumps && std::ranges::count(preserved_counters, state.counter) == 0);
  record.in_grad_mode = record.in_grad_mode || (grad_mode && requires_grad(self));
}

bool Tracer::requires_grad(TensorId id) const {
  const TensorState& state = (*this)[id];
  return state.is_grad_leaf || state.grad_fn.exists() ||
         (state.base != TensorId::None && requires_grad(state.base));
}

int Tracer::add_history(GradNode node) {
  node.statement = statement;
  history.push_back(std::move(node));
  return static_cast<int>(history.size()) - 1;
}

Edge Tracer::grad_fn(TensorId id) {
  TensorState& view = (*this)[id];
  if (view.base == TensorId::None || view.grad_fn_version == version(id)) return view.grad_fn;
  if (!view.grad_fn.exists() && !requires_grad(view.base)) return view.grad_fn;

  const Ref& base = (*this)[view.base].own_ref();
  const ViewReplay steps = view.replay.empty() ? ViewReplay{view.own_ref().layout} : view.replay;
  const auto derivative = [base, steps](BackwardStep& step, std::size_t) {
    return replay_gradient(step.emit, step.grads[0], base, steps);
  };
  view.grad_fn = {add_history({.slots = {slot_for(replayed(base, steps))},
                               .next = {gradient_edge(view.base)},
                               .derivative = derivative})};
  view.grad_fn_version = version(id);
  return view.grad_fn;
}

Edge Tracer::gradient_edge(TensorId id) {
  if (const Edge edge = grad_fn(id); edge.exists()) return edge;
  TensorState& leaf = (*this)[id];
  if (leaf.is_grad_leaf && leaf.accumulator == kNone) {
    leaf.accumulator = add_history({.kind = GradNode::Kind::Accumulator,
                                    .slots = {slot_for(leaf.ref)},
                                    .tensor = id,
                                    .replaces_accumulator = leaf.dropped_accumulator});
  }
  return {leaf.is_grad_leaf ? leaf.accumulator : kNone};
}

Recording::Recording(Tracer& tracer, const std::vector<TensorId>& inputs)
    : tracer_(tracer), active_(tracer.grad_mode && std::ranges::any_of(inputs, [&](TensorId input) {
                                 return input != TensorId::None && tracer.requires_grad(input);
                               })) {
  if (!active_) return;
  for (const TensorId input : inputs)
    node_.next.push_back(input == TensorId::None ? Edge{} : tracer.gradient_edge(input));
}

void Recording::save(TensorId input) {
  if (active_) node_.saved.push_back({input, tracer_.version(input)});
}

void Recording::save_result(TensorId result) {
  if (active_) save(tracer_.make_twin(result, tracer_[result].ref));
}

void Recording::attach(const std::vector<TensorId>& results, Derivative derivative) {
  if (!active_ || results.empty() || !is_differentiable(tracer_[results[0]].ref.dtype)) return;
  for (const TensorId result : results) node_.slots.push_back(slot_for(tracer_[result].ref));
  node_.derivative = std::move(derivative);
  Edge edge{tracer_.add_history(std::move(node_))};
  for (const TensorId result : results) {
    tracer_[result].grad_fn = edge;
    tracer_[result].grad_fn_version = tracer_.version(result);
    ++edge.slot;
  }
}

void Recording::rebase(TensorId self, Derivative derivative) {
  const TensorId base = tracer_[self].base;
  if (!active_ || base == TensorId::None || !is_differentiable(tracer_[self].ref.dtype))
    return attach({self}, std::move(derivative));
  // Where the view had no history of its own, eager computes nothing for its base.
  const Edge to_base = tracer_.gradient_edge(base);
  if (node_.next[0].exists()) node_.next[0] = to_base;
  node_.is_write_through_view = true;
  const Layout& whole = tracer_[base].own_ref().layout;
  Layout part = tracer_[self].own_ref().layout;
  part.offset = part.offset - whole.offset;
  const ViewReplay& replay = tracer_[self].replay;
  if (derivative)
    derivative = through_view(std::move(derivative), whole, replay.empty() ? ViewReplay{part} : replay);
  attach({base}, std::move(derivative));
  tracer_.grad_fn(self);
}

}  // namespace stridefuzz::engine
