// Scaled dot-product attention, as the CPU's fused operator defines it.

#include <limits>

#include "engine/ops/layers.h"
#include "engine/ops/products.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::uint32_t kLastDim = 0b1000;

struct Attention {
  bool is_causal;
  Value scale;

  Array scaled(Array a, const Ref& query) const {
    if (!scale.is_none()) return a * scale.real();
    return a / map(Math::Sqrt, a.emitter->integer(query.shape()[3], a.shape()).to(a.dtype()));
  }

  /// By batch, head, query and key.
  Array scores(Emitter& emit, const Ref& query, const Ref& key, const Ref* mask) const {
    Array value = scaled(emit.load(product_of(emit, {query}, {key, true}, opmath_dtype(query.dtype))), query);
    const Shape shape = value.shape();
    if (mask != nullptr) value = value + emit.load(*mask, shape).to(value.dtype());
    return is_causal
               ? select(emit.position(shape, 3) <= emit.position(shape, 2), value, value.like(-kInfinity))
               : value;
  }

  /// Rounding a large `normalizer` scales all weights of a row alike. Dividing by their sum cancels that.
  static Ref weights(Array scores, Ref normalizer) {
    Emitter& emit = *scores.emitter;
    normalizer.layout = normalizer.layout.inserted(3, 1, 0);
    const Array rough = map(Math::Exp, scores - emit.load(normalizer, scores.shape()));
    const Array total = along(Math::Add, rough, kLastDim);
    return emit.materialize(zero_if(equals(total, 0), rough / total));
  }
};

/// A fully masked row gives 0.
Array log_sum_exp(Array scores) {
  Emitter& emit = *scores.emitter;
  const Array largest = emit.load(folded(Math::Max, scores, kLastDim));
  const Ref shift = emit.materialize(zero_if(equals(largest, -kInfinity), largest));
  const Array total =
      emit.load(folded(Math::Add, map(Math::Exp, scores - emit.load(shift, scores.shape())), kLastDim));
  return emit.load(shift) + zero_if(equals(total, 0), map(Math::Log, total));
}

Value attention(Tracer& tracer, const Arguments& args) {
  const Values given{args["query"], args["key"], args["value"], args["attn_mask"]};
  require_floating(tracer, given);
  Recording recording(tracer, {given[0].tensor(), given[1].tensor(), given[2].tensor()});
  const Ref &query = tracer[given[0].tensor()].ref, &key = tracer[given[1].tensor()].ref,
            &value = tracer[given[2].tensor()].ref;
  if (query.shape().at(1) != key.shape().at(1))
    throw Refusal("the engine has no attention with grouped queries");
  const Attention op{args["is_causal"].flag(), args["scale"]};
  const bool has_mask = given[3].is_tensor();
  const DType wide = opmath_dtype(query.dtype);

  const Shape& sizes = query.shape();
  // Rows without elements still have scores, of 0.
  const bool is_empty = query.layout.without(3).empty() || key.layout.without(3).empty();
  const Ref normalizer =
      tracer.allocate(wide, contiguous_layout({sizes[0], sizes[2], sizes[1]}).permuted({0, 2, 1}));
  tracer.fill(normalizer, 0);
  Ref attended = zero_gradient(tracer, wide, sizes);
  if (!is_empty) {
    const Array scores = op.scores(tracer, query, key, has_mask ? &tracer[given[3].tensor()].ref : nullptr);
    tracer.store(normalizer.with(normalizer.layout.inserted(3, 1, 0)), log_sum_exp(scores));
    attended = product_of(tracer, {Attention::weights(scores, normalizer)}, {value}, wide);
  }
  const TensorId result =
      tracer.make_tensor(laid_out(tracer.load(attended), query.dtype, layout_like(query.layout)));
  const TensorId logsumexp = tracer.make_tensor(normalizer);

  save_all(recording, given);
  recording.save_result(result);
  recording.save_result(logsumexp);
  recording.attach({result}, [op, has_mask, is_empty, wide](BackwardStep& step, std::size_t input) {
    Emitter& emit = step.emit;
    const std::vector<Ref>& saved = step.saved;
    if (is_empty) return zero_gradient(emit, wide, saved[input].shape());
    const Ref& grad = step.grads[0];
    const Ref weights =
        Attention::weights(op.scores(emit, saved[0], saved[1], has_mask ? &saved[3] : nullptr), saved.back());
    if (input == 2) return product_of(emit, {weights, true}, {grad}, wide);
    const Array of_weights = emit.load(product_of(emit, {grad}, {saved[2], true}, wide));
    const Ref expected = folded(Math::Add, emit.load(grad) * emit.load(saved.rbegin()[1]), kLastDim);
    const Ref of_scores = emit.materialize(
        op.scaled(emit.load(weights) * (of_weights - emit.load(expected, weights.shape())), saved[0]));
    return product_of(emit, {of_scores, input == 1}, {saved[1 - input]}, wide);
  });
  return {Values{{result}, {logsumexp}}};
}

}  // namespace

void add_attention(Registry& ops) {
  ops.add(
      "_scaled_dot_product_flash_attention_for_cpu(query, key, value, dropout_p=0.0, is_causal=False, "
      "attn_mask=None, scale=None)",
      attention);
}

}  // namespace stridefuzz::engine
