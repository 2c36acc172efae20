#include "engine/ops/pointwise.h"

#include <algorithm>

#include "engine/ops/promotion.h"

namespace stridefuzz::engine {
namespace {

/// One call of a pointwise operator.
class Call {
 public:
  Call(Tracer& tracer, const Pointwise& op, const Arguments& args, bool wraps_numbers)
      : tracer_(tracer), op_(op), wraps_numbers_(wraps_numbers) {
    Values typed;
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      if (const Value* operand = args.find(op.operands[i])) typed.push_back(operands_[i] = *operand);
    }
    if (const Value* condition = args.find("condition")) operands_[kConditionSlot] = *condition;
    if (const Value* alpha = args.find("alpha")) alpha_ = *alpha;
    dtype_ = result_dtype(tracer, typed);
    if (op.typing == Pointwise::Typing::Floating && !is_floating(dtype_)) dtype_ = DType::Float32;
    shape_ = broadcast_shape(layouts(false));
  }

  TensorId into_new() {
    Recording recording = op_.typing == Pointwise::Typing::Bool ? Recording(tracer_, {}) : record();
    const DType dtype = op_.typing == Pointwise::Typing::Bool ? DType::Bool : dtype_;
    const Ref ref = tracer_.allocate(dtype, pointwise_layout(layouts(true), shape_));
    tracer_.store(ref, compute());
    const TensorId result = tracer_.make_tensor(ref);
    if (!recording.active()) return result;
    save_operands(recording, TensorId::None);
    recording.attach({result}, derivative(recording, result));
    return result;
  }

  TensorId into_self() {
    const TensorId self = operands_[0].tensor();
    Recording recording = record();
    if (recording.active()) save_operands(recording, self);
    tracer_.write(self, compute());
    if (recording.active()) recording.rebase(self, derivative(recording, self));
    return self;
  }

  /// An `out` of another shape is resized, keeps its offset, and gets the strides of a new result.
  TensorId into_out(TensorId out) {
    const Array value = compute();
    Ref& ref = tracer_[out].ref;
    if (!equal(ref.shape(), shape_)) {
      ref.layout = {shape_, pointwise_layout(layouts(true), shape_).strides, ref.layout.offset};
      tracer_.grow(ref);
    }
    tracer_.write(out, value);
    return out;
  }

 private:
  static constexpr std::size_t kConditionSlot = 2;

  /// Eager converts an operand of another dtype first, and then goes by the strides of that copy.
  std::vector<Layout> layouts(bool converted) const {
    std::vector<Layout> result;
    for (const std::size_t i : {kConditionSlot, std::size_t{0}, std::size_t{1}}) {
      if (operands_[i].is_none()) continue;
      if (!operands_[i].is_tensor()) {
        result.emplace_back();
        continue;
      }
      const Ref& ref = tracer_[operands_[i].tensor()].ref;
      result.push_back(converted && i != kConditionSlot && ref.dtype != dtype_ ? layout_like(ref.layout)
                                                                               : ref.layout);
    }
    return result;
  }

  Array compute() const {
    std::array<Array, 3> loaded;
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      const DType dtype = i == kConditionSlot ? DType::Bool : dtype_;
      if (operands_[i].is_tensor()) {
        loaded[i] = tracer_.load(tracer_[operands_[i].tensor()].ref, shape_).to(dtype);
      } else if (!operands_[i].is_none()) {
        loaded[i] = operands_[i].number(tracer_, dtype, shape_);
      }
    }
    const Array alpha = alpha_.is_none() ? Array() : alpha_.number(tracer_, dtype_, shape_);
    return op_.formula({loaded[0], loaded[1], loaded[kConditionSlot], alpha});
  }

  Recording record() const {
    if (op_.partials[0].formula == nullptr) return {tracer_, {}};
    return {tracer_, {operands_[0].tensor_or_none(), operands_[1].tensor_or_none()}};
  }

  /// An in-place operator saves a copy of the operand that it is about to overwrite.
  void save_operands(Recording& recording, TensorId overwritten) {
    // Eager leaves out only what just one of two partials reads.
    saves_ = op_.partials[0].saves & (op_.partials[1].formula != nullptr ? op_.partials[1].saves : ~0);
    for (std::size_t i = 0; i < op_.partials.size(); ++i) {
      if (recording.needs(i)) saves_ |= op_.partials[i].saves;
    }
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      if ((saves_ & (1 << i)) == 0) continue;
      if (!operands_[i].is_tensor()) {
        if (wraps_numbers_) recording.save_number();
      } else if (i == 0 && overwritten != TensorId::None) {
        recording.save(tracer_.make_tensor(tracer_.materialize(tracer_.load(tracer_[overwritten].ref))));
      } else {
        recording.save(operands_[i].tensor());
      }
    }
  }

  Derivative derivative(Recording& recording, TensorId result) const {
    if ((saves_ & kResult) != 0) recording.save_result(result);
    return [partials = op_.partials, operands = operands_, alpha = alpha_, dtype = dtype_, saves = saves_](
               BackwardStep& step, std::size_t input) {
      Emitter& emit = step.emit;
      // set_ may have given a saved tensor another shape, which counts only where it is read.
      std::array<const Ref*, 4> read{};
      std::vector<Layout> layouts{step.grads[0].layout};
      auto saved = step.saved.begin();
      for (std::size_t i = 0; i < read.size(); ++i) {
        if ((saves & (1 << i)) == 0 || (i < operands.size() && !operands[i].is_tensor())) continue;
        const Ref& ref = *saved++;
        if ((partials[input].saves & (1 << i)) != 0) layouts.push_back((read[i] = &ref)->layout);
      }
      const Shape shape = broadcast_shape(layouts);

      std::array<Array, 4> loaded;
      for (std::size_t i = 0; i < loaded.size(); ++i) {
        if ((partials[input].saves & (1 << i)) == 0) continue;
        loaded[i] = read[i] == nullptr
                        ? operands[i].number(emit, dtype, shape)
                        : emit.load(*read[i], shape).to(i == kConditionSlot ? DType::Bool : dtype);
      }
      const Array scale = alpha.is_none() ? Array() : alpha.number(emit, dtype, shape);
      const Array grad = emit.load(step.grads[0], shape).to(dtype);
      return emit.materialize(
          partials[input].formula({loaded[0], loaded[1], loaded[kConditionSlot], scale, loaded[3], grad}));
    };
  }

  Tracer& tracer_;
  const Pointwise& op_;
  bool wraps_numbers_;             // The overload takes tensors, so eager turns a number into one.
  std::array<Value, 3> operands_;  // a, b and the condition, in the order of their bits.
  Value alpha_;
  DType dtype_;
  Shape shape_;
  int saves_ = 0;
};

}  // namespace

void add_pointwise_overload(Registry& ops, std::string_view signature, const Pointwise& op) {
  const std::string_view overload = signature.substr(0, signature.find('('));
  const bool in_place = overload.substr(0, overload.find('.')).ends_with('_');
  const bool takes_scalar = overload.ends_with(".Scalar");
  ops.add(signature, [=](Tracer& tracer, const Arguments& args) {
    Call call(tracer, op, args, !takes_scalar);
    if (const Value* out = args.find("out")) return Value{call.into_out(out->tensor())};
    return Value{in_place ? call.into_self() : call.into_new()};
  });
}

}  // namespace stridefuzz::engine
