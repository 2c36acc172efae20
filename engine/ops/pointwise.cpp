#include "engine/ops/pointwise.h"

#include <algorithm>
#include <cmath>

#include "engine/ops/promotion.h"

namespace stridefuzz::engine {
namespace {

using Typing = Pointwise::Typing;

/// The operands of one call, which its derivative keeps.
struct Operands {
  DType dtype_of(std::size_t i) const { return i == 2 && has_condition ? DType::Bool : dtype; }
  DType dtype_as_read(std::size_t i) const {
    return i == 1 && has_a_wide_scalar ? DType::Float32 : dtype_of(i);
  }

  std::array<Value, 3> values;
  Value scale;
  DType dtype = DType::Float32;
  bool has_condition = false;
  bool has_a_wide_scalar = false;
};

/// `saves` says what `step.saved` holds.
Ref partial_gradient(BackwardStep& step, const Partial& partial, const Operands& operands, int saves) {
  Emitter& emit = step.emit;
  // set_ may have given a saved tensor another shape, which counts only where it is read.
  std::array<const Ref*, 4> read{};
  std::vector<Layout> layouts{step.grads[0].layout};
  auto saved = step.saved.begin();
  for (std::size_t i = 0; i < read.size(); ++i) {
    if ((saves & (1 << i)) == 0 || (i < operands.values.size() && !operands.values[i].is_tensor())) continue;
    const Ref& ref = *saved++;
    if ((partial.saves & (1 << i)) != 0) layouts.push_back((read[i] = &ref)->layout);
  }
  const Shape shape = broadcast_shape(layouts);
  std::array<Array, 4> loaded;
  for (std::size_t i = 0; i < loaded.size(); ++i) {
    if ((partial.saves & (1 << i)) == 0 || (read[i] == nullptr && operands.values[i].is_none())) continue;
    loaded[i] = read[i] == nullptr ? operands.values[i].number(emit, operands.dtype_as_read(i), shape)
                                   : emit.load(*read[i], shape).to(operands.dtype_as_read(i));
    loaded[i] = loaded[i].conjugate();
  }
  const Array scale =
      operands.scale.is_none() ? Array() : operands.scale.number(emit, operands.dtype, shape).conjugate();
  const Array grad = emit.load(step.grads[0], shape).to(operands.dtype);
  return emit.materialize(
      partial.formula({loaded[0], loaded[1], loaded[2], scale, loaded[3], grad, operands.dtype}));
}

/// One call of a pointwise operator.
class Call {
 public:
  Call(Tracer& tracer, const Pointwise& op, const Arguments& args, bool saves_numbers)
      : tracer_(tracer), op_(op), saves_numbers_(saves_numbers) {
    operands_.has_condition = op.operands[2] == "condition";
    Values typed;
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      const Value& operand = operands_.values[i] = args.optional(op.operands[i]);
      if (!operand.is_none() && op.operands[i] != "condition") typed.push_back(operand);
    }
    for (const char* name : {"alpha", "value", "weight", "negative_slope"}) {
      if (const Value* scale = args.find(name)) operands_.scale = *scale;
    }
    if (const Value* formula = args.find("approximate");
        formula != nullptr && std::get<std::string>(formula->held) == "tanh")
      operands_.scale = {true};
    operands_.dtype = result_dtype(tracer, typed);
    if (op.typing == Typing::Floating && !is_differentiable(operands_.dtype))
      operands_.dtype = DType::Float32;
    shape_ = broadcast_shape(layouts(false));
    operands_.has_a_wide_scalar =
        op.keeps_a_scalar_wide && is_half(operands_.dtype) && has_one_value(operands_.values[1]);
  }

  TensorId into_new() {
    Recording recording = op_.typing == Typing::Bool ? Recording(tracer_, {}) : record();
    const bool becomes_real = op_.typing == Typing::Magnitude && is_complex(operands_.dtype);
    const Ref ref = becomes_real
                        ? tracer_.allocate(part_type(operands_.dtype), layout_like(layouts(false)[0]))
                        : tracer_.allocate(op_.typing == Typing::Bool ? DType::Bool : operands_.dtype,
                                           pointwise_layout(layouts(true), shape_));
    tracer_.store(ref, compute());
    const TensorId result = tracer_.make_tensor(ref);
    if (!recording.active()) return result;
    save_operands(recording, false);
    recording.attach({result}, derivative(recording, result));
    return result;
  }

  TensorId into_out(TensorId out) {
    write_out(tracer_, out, [&] { return pointwise_layout(layouts(true), shape_); }, compute());
    return out;
  }

  // A write to `self` has three steps, and a `_foreach_` operator takes each for its whole list.
  void begin_write() {
    if (recording_.emplace(record()).active()) save_operands(*recording_, true);
  }
  void write() { tracer_.write(self(), compute()); }
  void finish_write() {
    if (recording_->active()) recording_->rebase(self(), derivative(*recording_, self()));
  }

 private:
  TensorId self() const { return operands_.values[0].tensor(); }

  /// Eager converts an operand of another dtype first, and then goes by the strides of that copy.
  std::vector<Layout> layouts(bool converted) const {
    std::vector<Layout> result;
    for (const std::size_t i : operands_.has_condition ? std::array{2, 0, 1} : std::array{0, 1, 2}) {
      const Value& operand = operands_.values[i];
      if (operand.is_tensor()) {
        const Ref& ref = tracer_[operand.tensor()].ref;
        result.push_back(converted && ref.dtype != operands_.dtype_of(i) ? layout_like(ref.layout)
                                                                         : ref.layout);
      } else if (!operand.is_none() && op_.wraps_numbers) {
        result.emplace_back();
      }
    }
    return result;
  }

  /// A tensor of the operator's own dtype has nothing to round, and so needs no guard.
  bool has_one_value(const Value& operand) const {
    if (!operand.is_tensor()) return true;
    const Ref& ref = tracer_[operand.tensor()].ref;
    return ref.dtype != operands_.dtype && ref.layout.elements() == 1;
  }

  Array number(const Value& operand, DType dtype) const {
    if (!op_.saturates_numbers || !is_integer(dtype) || dtype == DType::Int64)
      return operand.number(tracer_, dtype, shape_);
    const double count = std::ldexp(1, 8 * element_size(dtype));
    const double least = dtype == DType::UInt8 ? 0 : -count / 2;
    const Array wide = operand.number(tracer_, DType::Int64, shape_);
    return map(Math::Min, map(Math::Max, wide, wide.like(least)), wide.like(least + count - 1)).to(dtype);
  }

  Array compute() const {
    std::array<Array, 3> loaded;
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      const Value& operand = operands_.values[i];
      if (operand.is_tensor()) {
        loaded[i] = tracer_.load(tracer_[operand.tensor()].ref, shape_).to(operands_.dtype_as_read(i));
      } else if (!operand.is_none()) {
        loaded[i] = number(operand, operands_.dtype_as_read(i));
      }
    }
    const Value& scale = operands_.scale;
    return op_.formula({.a = loaded[0],
                        .b = loaded[1],
                        .c = loaded[2],
                        .scale = scale.is_none() ? Array() : scale.number(tracer_, operands_.dtype, shape_),
                        .dtype = operands_.dtype});
  }

  Recording record() const {
    std::vector<TensorId> inputs;
    for (std::size_t i = 0; i < op_.partials.size() && op_.partials[i].formula != nullptr; ++i)
      inputs.push_back(operands_.values[i].tensor_or_none());
    return {tracer_, inputs};
  }

  /// An in-place operator saves a copy of the operand that it is about to overwrite.
  void save_operands(Recording& recording, bool overwrites) {
    // Eager saves what any partial reads. Where there are several, it skips what only one unneeded one reads.
    int read_earlier = op_.partials[1].formula == nullptr ? ~0 : 0;
    for (std::size_t i = 0; i < op_.partials.size() && op_.partials[i].formula != nullptr; ++i) {
      saves_ |= op_.partials[i].saves & (recording.needs(i) ? ~0 : read_earlier);
      read_earlier |= op_.partials[i].saves;
    }
    for (std::size_t i = 0; i < operands_.values.size(); ++i) {
      if ((saves_ & (1 << i)) == 0) continue;
      if (!operands_.values[i].is_tensor()) {
        if (saves_numbers_) recording.save_number();
      } else if (i == 0 && overwrites) {
        recording.save(tracer_.make_tensor(tracer_.copy(tracer_[self()].ref)));
      } else {
        recording.save(operands_.values[i].tensor());
      }
    }
  }

  Derivative derivative(Recording& recording, TensorId result) const {
    if (op_.lacks_derivative) return {};
    if ((saves_ & kResult) != 0) recording.save_result(result);
    return [partials = op_.partials, operands = operands_, saves = saves_](BackwardStep& step,
                                                                           std::size_t input) {
      return partial_gradient(step, partials[input], operands, saves);
    };
  }

  Tracer& tracer_;
  const Pointwise& op_;
  bool saves_numbers_;  // The overload takes tensors, so autograd saves a number as a tensor.
  Operands operands_;
  Shape shape_;
  std::optional<Recording> recording_;
  int saves_ = 0;
};

void write_in_place(std::span<Call> calls) {
  for (const auto step : {&Call::begin_write, &Call::write, &Call::finish_write}) {
    for (Call& call : calls) (call.*step)();
  }
}

}  // namespace

void add_pointwise_overload(Registry& ops, std::string_view signature, const Pointwise& op) {
  const std::string_view overload = signature.substr(0, signature.find('('));
  const bool in_place = overload.substr(0, overload.find('.')).ends_with('_');
  const bool saves_numbers =
      op.wraps_numbers && !overload.ends_with(".Scalar") && !overload.ends_with(".ScalarList");
  if (overload.starts_with("_foreach_")) {
    return ops.add(signature, [=](Tracer& tracer, const Arguments& args) {
      std::vector<Call> calls;
      for (std::size_t i = 0; i < args["self"].list().size(); ++i)
        calls.emplace_back(tracer, op, args.item(i), saves_numbers);
      write_in_place(calls);
      return Value();
    });
  }
  ops.add(signature, [=](Tracer& tracer, const Arguments& args) {
    Call call(tracer, op, args, saves_numbers);
    if (const Value* out = args.find("out")) return Value{call.into_out(out->tensor())};
    if (!in_place) return Value{call.into_new()};
    write_in_place({&call, 1});
    return Value{args.self()};
  });
}

}  // namespace stridefuzz::engine
