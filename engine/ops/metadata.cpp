#include "engine/ops/registry.h"
#include "support/errors.h"

// Operators that read a tensor's metadata, or give an object other metadata or another storage.
namespace stridefuzz::engine {
namespace {

/// Only the handle moves. Earlier views of `self` keep the old storage, and `self` keeps its counter.
Value set(Tracer& tracer, TensorId self, TensorId source, const Ref& target) {
  Recording recording(tracer, {self, source});
  tracer.grow(target);
  TensorState& state = tracer[self];
  const Signs signs = state.ref.signs;  // They belong to the object.
  state.ref = target;
  state.ref.signs = signs;
  state.was_rebound = true;
  state.accumulator = kNone;
  state.dropped_accumulator = true;
  tracer.bump(self);
  recording.rebase(self, {});
  return {self};
}

/// The strides that set_ chooses when it is given none: the old ones, unless the sizes change.
Shape default_strides(const Layout& old, const Shape& sizes) {
  return equal(sizes, old.sizes) ? old.strides : contiguous_layout(sizes).strides;
}

Value set_strided(Tracer& tracer, const Arguments& args, bool from_source_offset) {
  const Ref& source = tracer[args["source"].tensor()].ref;
  Layout layout =
      given_layout(args["size"].shape(), args["stride"].shape(), args["storage_offset"].integer());
  if (layout.strides.empty()) layout.strides = default_strides(tracer[args.self()].ref.layout, layout.sizes);
  if (from_source_offset) layout.offset = layout.offset + source.layout.offset;
  return set(tracer, args.self(), TensorId::None,
             {source.storage, tracer[args.self()].ref.dtype, std::move(layout)});
}

Value resize(Tracer& tracer, const Arguments& args) {
  Ref& self = tracer[args.self()].ref;
  const Shape sizes = args["size"].shape();
  const bool changes = !equal(sizes, self.shape());
  if (changes || !args["memory_format"].is_none()) {
    self.layout = {sizes,
                   fresh_layout(sizes, args["memory_format"].format_or(MemoryFormat::Contiguous)).strides,
                   self.layout.offset};
  }
  if (changes) {
    tracer.grow(self);
    tracer.bump(args.self());
  }
  return {args.self()};
}

Value require_grad(Tracer& tracer, const Arguments& args) {
  tracer[args.self()].is_grad_leaf = args["requires_grad"].flag();
  return {args.self()};
}

Value detach_in_place(Tracer& tracer, const Arguments& args) {
  TensorState& self = tracer[args.self()];
  self.is_grad_leaf = false;
  self.grad_fn = {};
  return {args.self()};
}

/// `self.data = new_data` is a set_ that changes neither the counter nor the history.
Value set_data(Tracer& tracer, const Arguments& args) {
  TensorState& self = tracer[args.self()];
  const Ref& source = tracer[args["new_data"].tensor()].ref;
  if (source.dtype != self.ref.dtype) throw Refusal("the engine cannot change the dtype of a tensor object");
  self.ref = source;
  self.was_rebound = true;
  return {};
}

template <typename Read>
Trace property(Read read) {
  return [read](Tracer& tracer, const Arguments& args) {
    return Value{SymInt(read(tracer[args.self()].ref.layout, args))};
  };
}

}  // namespace

void add_metadata(Registry& ops) {
  ops.add("sym_size.int(self, dim)", property([](const Layout& self, const Arguments& args) {
            return self.sizes.at(args["dim"].dim(self.rank()));
          }));
  ops.add("sym_stride.int(self, dim)", property([](const Layout& self, const Arguments& args) {
            return self.strides.at(args["dim"].dim(self.rank()));
          }));
  ops.add("sym_storage_offset(self)",
          property([](const Layout& self, const Arguments&) { return self.offset; }));
  ops.add("sym_numel(self)", property([](const Layout& self, const Arguments&) { return self.elements(); }));

  ops.add("detach(self)", [](Tracer& tracer, const Arguments& args) {
    return Value{tracer.make_twin(args.self(), tracer[args.self()].ref)};
  });
  ops.add("data(self)", [](Tracer& tracer, const Arguments& args) {
    return Value{tracer.make_tensor(tracer[args.self()].ref)};
  });
  ops.add("requires_grad_(self, requires_grad=True)", require_grad);
  ops.add("retain_grad(self)", [](Tracer& tracer, const Arguments& args) {
    // A view with no history yet counts as a leaf, although asking for its grad_fn might give it one.
    if (tracer[args.self()].grad_fn.exists() && tracer.grad_fn(args.self()).exists())
      tracer[args.self()].retains_grad = true;
    return Value();
  });
  ops.add("register_hook(self, factor)", [](Tracer& tracer, const Arguments& args) {
    const Edge edge = tracer.grad_fn(args.self());
    if (!edge.exists()) throw Refusal("the engine has no hooks on leaves");
    tracer.history[edge.node].hooks.push_back({edge.slot, args["factor"].integer().specialized()});
    return Value();
  });
  ops.add("detach_(self)", detach_in_place);
  ops.add("set_data(self, new_data)", set_data);
  ops.add("resize_(self, size, memory_format=None)", resize);
  ops.add("resize_storage(self, bytes)", [](Tracer& tracer, const Arguments& args) {
    tracer.resize_storage(tracer[args.self()].ref.storage, args["bytes"].integer());
    return Value();
  });

  ops.add("set_(self)", [](Tracer& tracer, const Arguments& args) {
    const Ref& self = tracer[args.self()].ref;
    return set(tracer, args.self(), TensorId::None,
               tracer.allocate(self.dtype, {{0}, default_strides(self.layout, {0}), 0}));
  });
  ops.add("set_.source_Tensor(self, source)", [](Tracer& tracer, const Arguments& args) {
    const TensorId source = args["source"].tensor();
    // Only the Python method insists on one dtype.
    return set(tracer, args.self(), source,
               {tracer[source].ref.storage, tracer[args.self()].ref.dtype, tracer[source].ref.layout});
  });
  ops.add("set_.source_Storage(self, source)", [](Tracer& tracer, const Arguments& args) {
    const int storage = tracer[args["source"].tensor()].ref.storage;
    const DType dtype = tracer[args.self()].ref.dtype;
    const SymInt elements = tracer.bytes_of(storage) / element_size(dtype);
    return set(
        tracer, args.self(), TensorId::None,
        {storage, dtype, {{elements}, default_strides(tracer[args.self()].ref.layout, {elements}), 0}});
  });
  ops.add("set_.source_Tensor_storage_offset(self, source, storage_offset, size, stride=[])",
          [](Tracer& tracer, const Arguments& args) { return set_strided(tracer, args, true); });
  ops.add("set_.source_Storage_storage_offset(self, source, storage_offset, size, stride=[])",
          [](Tracer& tracer, const Arguments& args) { return set_strided(tracer, args, false); });
}

}  // namespace stridefuzz::engine
