// Fused optimizers, which write several lists of tensors and return nothing.

#include <fmt/format.h>

#include <cmath>
#include "engine/ops/registry.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

/// One step for one parameter. As in eager, no counter moves.
void adam_step(Tracer& tracer, const Arguments& args, std::size_t item, bool decouples_decay) {
  const auto tensor = [&](const char* list) { return args[list].list().at(item).tensor(); };
  if (tracer.grad_mode && tracer.requires_grad(tensor("self")))
    throw Refusal("the engine takes an optimizer's step only where autograd does not record it");
  const Shape shape = tracer[tensor("self")].ref.shape();
  const auto load = [&](const char* list) { return tracer.load(tracer[tensor(list)].ref); };
  Array parameter = load("self");
  const auto scalar = [&](TensorId id) {
    return tracer.load(tracer[id].ref.first_element(), shape).to(parameter.dtype());
  };
  const auto update = [&](const char* list, Array value) {
    const Value& overflowed = args["found_inf"];
    tracer.store(
        tracer[tensor(list)].ref,
        overflowed.is_none() ? value : select(equals(scalar(overflowed.tensor()), 1), load(list), value));
    tracer.note_write(tensor(list), false);
    return value;
  };
  const auto number = [&](const char* name) { return args[name].real(); };
  const auto correction = [&](const char* beta) {
    const Array steps = scalar(tensor("state_steps")).to(DType::Float64);
    return (1 - map(Math::Power, steps.like(number(beta)), steps)).to(parameter.dtype());
  };

  Array grad = load("grads");
  if (!args["grad_scale"].is_none()) grad = update("grads", grad / scalar(args["grad_scale"].tensor()));
  if (args["maximize"].flag()) grad = -grad;
  if (decouples_decay) {
    parameter = parameter * (1 - number("lr") * number("weight_decay"));
  } else if (number("weight_decay") != 0) {
    grad = grad + parameter * number("weight_decay");
  }
  // From the nearer end, as eager's lerp goes. That decides what an infinity becomes.
  const double weight = 1 - number("beta1");
  const Array before = load("exp_avgs");
  const Array average = update("exp_avgs", std::abs(weight) < 0.5 ? before + (grad - before) * weight
                                                                  : grad + (grad - before) * (weight - 1));
  Array square =
      update("exp_avg_sqs", load("exp_avg_sqs") * number("beta2") + grad * (1 - number("beta2")) * grad);
  if (args["amsgrad"].flag())
    square = update("max_exp_avg_sqs", map(Math::Max, load("max_exp_avg_sqs"), square));
  const Array denominator = map(Math::Sqrt, square) / map(Math::Sqrt, correction("beta2")) + number("eps");
  update("self", parameter - number("lr") / correction("beta1") * average / denominator);
}

}  // namespace

void add_optimizers(Registry& ops) {
  for (const std::string_view name : {"_fused_adam_", "_fused_adamw_"}) {
    ops.add(fmt::format("{}(self, grads, exp_avgs, exp_avg_sqs, max_exp_avg_sqs, state_steps, lr, beta1, "
                        "beta2, weight_decay, eps, amsgrad, maximize, grad_scale=None, found_inf=None)",
                        name),
            [name](Tracer& tracer, const Arguments& args) {
              for (std::size_t item = 0; item < args["self"].list().size(); ++item)
                adam_step(tracer, args, item, name == "_fused_adamw_");
              return Value();
            });
  }
}

}  // namespace stridefuzz::engine
