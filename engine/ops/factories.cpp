#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/ops/registry.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// Called through the dispatcher, factories that take no tensor fill their result with a counted write.
constexpr std::int64_t kFilledOnce = 1;

/// `empty`, `zeros`, `ones` and `full`, each also as `new_...` and `..._like`.
void add_filled(Registry& ops, std::string_view name, const Value& constant) {
  const std::string_view fill_parameter = name == "full" ? "fill_value, " : "";
  const auto trace = [constant](Tracer& tracer, const Arguments& args) {
    const Value& fill = args.find("fill_value") != nullptr ? args["fill_value"] : constant;
    const Ref* self = args.find("self") != nullptr ? &tracer[args.self()].ref : nullptr;
    const DType natural = self != nullptr  ? self->dtype
                          : fill.is_none() ? DType::Float32
                                           : fill.number_dtype();
    const MemoryFormat format = args.find("memory_format") != nullptr
                                    ? args["memory_format"].format_or(MemoryFormat::Preserve)
                                    : MemoryFormat::Preserve;
    const bool like = self != nullptr && args.find("size") == nullptr;
    const Ref ref =
        tracer.allocate(args["dtype"].dtype_or(natural), like ? layout_like(self->layout, format)
                                                              : fresh_layout(args["size"].shape(), format));
    if (!fill.is_none()) tracer.store(ref, fill.number(tracer, ref.dtype, ref.shape()));
    return Value{tracer.make_tensor(ref, self == nullptr && !fill.is_none() ? kFilledOnce : 0)};
  };
  ops.add(name == "empty" ? fmt::format("empty.memory_format(size, {}, memory_format=None)", kTensorOptions)
                          : fmt::format("{}(size, {}{})", name, fill_parameter, kTensorOptions),
          trace);
  ops.add(fmt::format("new_{}(self, size, {}{})", name, fill_parameter, kTensorOptions), trace);
  ops.add(fmt::format("{}_like(self, {}{}, memory_format=None)", name, fill_parameter, kTensorOptions),
          trace);
}

Value empty_strided(Tracer& tracer, const Arguments& args) {
  const DType natural = args.find("self") != nullptr ? tracer[args.self()].ref.dtype : DType::Float32;
  return {tracer.make_tensor(tracer.allocate(args["dtype"].dtype_or(natural),
                                             given_layout(args["size"].shape(), args["stride"].shape(), 0)))};
}

Value arange(Tracer& tracer, const Arguments& args) {
  const Value start = args.find("start") != nullptr ? args["start"] : Value{SymInt(0)};
  const Value step = args.find("step") != nullptr ? args["step"] : Value{SymInt(1)};
  const Value& end = args["end"];
  const bool whole = std::ranges::none_of(
      std::array{&start, &step, &end}, [](const Value* value) { return is_floating(value->number_dtype()); });
  const SymInt count = whole
                           ? -((start.integer() - end.integer()) / step.integer())
                           : static_cast<std::int64_t>(std::ceil((end.real() - start.real()) / step.real()));
  const Ref ref =
      tracer.allocate(args["dtype"].dtype_or(whole ? DType::Int64 : DType::Float32), {{count}, {1}, 0});
  if (whole) {
    tracer.store(ref, tracer.index({{count}, {step.integer()}, start.integer()}));
  } else {
    const Array position = tracer.index(ref.layout).to(DType::Float64);
    tracer.store(ref, position.like(start.real()) + position * position.like(step.real()));
  }
  return {tracer.make_tensor(ref, kFilledOnce)};
}

Value eye(Tracer& tracer, const Arguments& args) {
  const Shape sizes{args["n"].integer(), args[args.find("m") != nullptr ? "m" : "n"].integer()};
  const Ref ref = tracer.allocate(args["dtype"].dtype_or(DType::Float32), contiguous_layout(sizes));
  const Array off_diagonal = tracer.index({sizes, {1, -1}, 0});
  tracer.store(ref, equals(off_diagonal, off_diagonal.like(0)));
  return {tracer.make_tensor(ref, kFilledOnce)};
}

/// The built-in `tensor`, for constants inside `fn`.
Value literal(Tracer& tracer, const Arguments& args) {
  if (args["data"].is_none()) throw Refusal("the engine needs the data of a tensor that fn makes");
  const Ref ref =
      tracer.allocate(args["dtype"].dtype_or(DType::Float32), contiguous_layout(args["sizes"].shape()));
  SymInt offset = 0;
  for (const Value& element : args["data"].list()) {
    tracer.store(ref.with({.offset = offset}), element.number(tracer, ref.dtype, {}));
    offset = offset + 1;
  }
  return {tracer.make_tensor(ref)};
}

}  // namespace

void add_factories(Registry& ops) {
  add_filled(ops, "empty", {});
  add_filled(ops, "zeros", {0.0});
  add_filled(ops, "ones", {1.0});
  add_filled(ops, "full", {});
  ops.add(fmt::format("empty_strided(size, stride, {})", kTensorOptions), empty_strided);
  ops.add(fmt::format("new_empty_strided(self, size, stride, {})", kTensorOptions), empty_strided);
  ops.add(fmt::format("scalar_tensor(s, {})", kTensorOptions), [](Tracer& tracer, const Arguments& args) {
    const DType dtype = args["dtype"].dtype_or(DType::Float32);
    return Value{tracer.make_tensor(tracer.materialize(args["s"].number(tracer, dtype, {}), dtype))};
  });
  ops.add(fmt::format("arange(end, {})", kTensorOptions), arange);
  ops.add(fmt::format("arange.start(start, end, {})", kTensorOptions), arange);
  ops.add(fmt::format("arange.start_step(start, end, step=1, {})", kTensorOptions), arange);
  ops.add(fmt::format("eye(n, {})", kTensorOptions), eye);
  ops.add(fmt::format("eye.m(n, m, {})", kTensorOptions), eye);
  ops.add("tensor(dtype, sizes, data=None)", literal);
}

}  // namespace stridefuzz::engine
