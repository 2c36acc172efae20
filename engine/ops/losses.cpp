// Cross-entropy, which is the log of a softmax and then the negative log-likelihood.

#include "engine/ops/layers.h"
#include "engine/ops/selection.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

// As ATen numbers its reductions. The third is the sum.
constexpr std::int64_t kNoReduction = 0;
constexpr std::int64_t kMean = 1;

/// The class of each sample, and what that sample weighs.
struct Targets {
  Targets(Emitter& emit, const Ref& scores, const Ref& given, const Ref* weights, SymInt ignored) {
    const Ref target = scores.rank() == 1 ? given.first_element() : given;
    is_ignored = equals(emit.load(target).to(DType::Int64), emit.integer(ignored, target.shape()));
    const Ref classes = emit.materialize(zero_if(is_ignored, emit.load(target).to(DType::Int64)));
    chosen = elements_at(scores.shape(), scores.rank() - 1, classes);
    const Array one = emit.integer(1, target.shape()).to(scores.dtype);
    if (weights == nullptr) {
      weight = zero_if(is_ignored, one);
      return;
    }
    weight =
        zero_if(is_ignored, emit.load(elements_in_order(emit, weights->shape(), classes).in(emit, *weights)));
  }

  Selection chosen;
  Array is_ignored;
  Array weight;
};

Ref total_of(Array terms) {
  return folded(Math::Add, terms, dims_between(0, static_cast<int>(terms.shape().size()))).with({});
}

Value negative_log_likelihood(Tracer& tracer, const Arguments& args) {
  require_floating(tracer, {args["self"]});
  Recording recording(tracer, {args.self()});
  const Ref self = tracer[args.self()].ref;
  if (self.rank() > 2) throw Refusal("the engine has this loss only for one score of each class in a sample");
  if (self.shape().at(self.rank() - 1) == 0)
    throw Refusal("the engine has this loss only for at least one class");
  const bool has_weights = args["weight"].is_tensor();
  const SymInt ignored = args["ignore_index"].integer();
  const std::int64_t reduction = args["reduction"].integer().specialized();
  const Targets targets(tracer, self, tracer[args["target"].tensor()].ref,
                        has_weights ? &tracer[args["weight"].tensor()].ref : nullptr, ignored);

  Array loss = zero_if(targets.is_ignored, -tracer.load(targets.chosen.in(tracer, self)) * targets.weight);
  const bool is_reduced = reduction != kNoReduction || self.rank() == 1;
  const Array weight = is_reduced ? tracer.load(total_of(targets.weight)) : tracer.integer(0, {});
  if (is_reduced) loss = tracer.load(total_of(loss));
  if (reduction == kMean) loss = loss / weight;
  const TensorId result = tracer.make_tensor(tracer.materialize(loss, self.dtype));
  const TensorId total_weight = tracer.make_tensor(tracer.materialize(weight, self.dtype));

  save_all(recording, {args["self"], args["target"], args["weight"]});
  recording.save_result(total_weight);
  recording.attach({result}, [=](BackwardStep& step, std::size_t) {
    Emitter& emit = step.emit;
    const Targets saved(emit, self, step.saved[1], has_weights ? &step.saved[2] : nullptr, ignored);
    Array grad = emit.load(step.grads[0], saved.chosen.shape);
    if (reduction == kMean) grad = grad / emit.load(step.saved.back(), saved.chosen.shape);
    Ref whole = emit.zeros(self.dtype, self.shape());
    emit.store(saved.chosen.in(emit, whole), zero_if(saved.is_ignored, -grad * saved.weight));
    return whole;
  });
  return {Values{{result}, {total_weight}}};
}

Value cross_entropy(Tracer& tracer, const Arguments& args) {
  if (is_floating(tracer[args["target"].tensor()].ref.dtype) || args["label_smoothing"].real() != 0)
    throw Refusal("the engine has cross-entropy only against classes, and without smoothing");
  const SymInt classes = tracer[args.self()].ref.rank() == 1 ? 0 : 1;
  const Value logarithms = call(tracer, "log_softmax.int", {args["self"], {classes}});
  return call(tracer, "nll_loss_forward",
              {logarithms, args["target"], args["weight"], args["reduction"], args["ignore_index"]})
      .list()[0];
}

}  // namespace

void add_losses(Registry& ops) {
  ops.add("nll_loss_forward(self, target, weight, reduction, ignore_index)", negative_log_likelihood);
  ops.add(
      "cross_entropy_loss(self, target, weight=None, reduction=1, ignore_index=-100, label_smoothing=0.0)",
      cross_entropy);
}

}  // namespace stridefuzz::engine
