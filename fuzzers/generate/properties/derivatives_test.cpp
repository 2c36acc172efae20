// A second opinion on the derivative rules, which owes nothing to eager's autograd.

#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include "corpus/format/parse.h"
#include "engine/runtime/function.h"
#include "fuzzers/generate/properties/cases.h"
#include "oracle/eager/frame.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

using oracle::Tensors;

/// Where these occur, eager's gradient is not the derivative, and the engine follows eager.
const std::vector<std::string>& hiding_operators() {
  static const std::vector<std::string> names{"detach",
                                              "data",
                                              "set_",
                                              "set_data",
                                              "resize_",
                                              "resize_storage",
                                              "as_strided",
                                              "_unsafe_view",
                                              "requires_grad_",
                                              "logical_and",
                                              "logical_or",
                                              "logical_xor",
                                              "empty",
                                              "empty_like",
                                              "empty_strided",
                                              "new_empty",
                                              "view.dtype",
                                              "view_copy.dtype",
                                              "unsafe_chunk",
                                              "unsafe_split",
                                              "unsafe_split_with_sizes",
                                              "as_strided_copy",
                                              "as_strided_scatter",
                                              "item",
                                              "_local_scalar_dense",
                                              "_unique2",
                                              "floor_divide",
                                              "logical_not",
                                              "detach_",
                                              "_fused_adam_",
                                              "_fused_adamw_",
                                              "_foreach_copy_",
                                              "native_layer_norm",
                                              "native_batch_norm",
                                              "nll_loss_forward",
                                              "_scaled_dot_product_flash_attention_for_cpu"};
  return names;
}

/// A weighted sum of the outputs, as a function of separate float64 inputs.
class Loss {
 public:
  Loss(const Case& program, const engine::Options& options)
      : compiled_(program.fn, program.dynamic, options, engine::make_interpreter()) {}

  at::Tensor operator()(const Tensors& leaves) {
    Tensors inputs;
    for (const at::Tensor& leaf : leaves) inputs.push_back(leaf.clone());
    Tensors ends = compiled_(inputs);
    ends.insert(ends.end(), inputs.begin(), inputs.end());
    at::Tensor total = leaves[0].new_zeros({});
    for (const at::Tensor& end : ends)
      total = total.add(
          end.mul(leaves[0].new_ones(end.numel()).cumsum(0).add(&end - ends.data()).sin().view(end.sizes()))
              .sum());
    return total;
  }

 private:
  engine::CompiledFunction compiled_;
};

/// Values that differ everywhere, so that no tie or kink lies at the point itself.
Tensors point_for(const Case& program) {
  Tensors leaves;
  for (const at::Tensor& input : oracle::Frame().run(program.calls[0])) {
    const at::Tensor counting =
        input.new_ones(input.numel(), at::kDouble).cumsum(0).add(31 * std::ssize(leaves));
    leaves.push_back(counting.sin().mul(0.4).add(1).view(input.sizes()).detach().requires_grad_());
  }
  return leaves;
}

/// The gradient times a direction, and the slope that finite differences find along it. Empty where
/// the loss is not smooth.
std::optional<std::pair<double, double>> slopes(const Case& program, const engine::Options& options) {
  constexpr double kStep = 1e-6;
  Loss loss(program, options);
  const Tensors leaves = point_for(program);
  const auto direction = [](const at::Tensor& leaf) { return leaf.detach().mul(1000).sin(); };
  const Tensors gradients = torch::autograd::grad({loss(leaves)}, leaves, {}, false, false, true);
  double claimed = 0;
  for (std::size_t i = 0; i < leaves.size(); ++i)
    claimed += gradients[i].mul(direction(leaves[i])).sum().item<double>();

  const auto along = [&](double step) {
    Tensors moved;
    for (const at::Tensor& leaf : leaves) moved.push_back(leaf.detach().add(direction(leaf), step));
    return loss(moved).item<double>();
  };
  const double here = along(0);
  const double ahead = (along(kStep) - here) / kStep;
  const double behind = (here - along(-kStep)) / kStep;
  const bool is_smooth = std::abs(here) < 1e4 && std::abs(ahead - behind) < 1e-4 && std::isfinite(claimed);
  return is_smooth ? std::optional(std::pair(claimed, (ahead + behind) / 2)) : std::nullopt;
}

bool are_close(std::pair<double, double> both) { return std::abs(both.first - both.second) < 1e-4; }

/// The case at that point, on separate contiguous inputs, with all of it in grad mode.
Case without_hidden_writes(Case program) {
  Block call;
  for (const at::Tensor& input : point_for(program)) {
    const double* first = input.const_data_ptr<double>();
    const Expr data = Expr::list(std::vector<Expr>(first, first + input.numel()));
    const Var leaf = call.add_variable("leaf" + std::to_string(call.names.size()));
    call.returns.push_back(call.add_variable("input" + std::to_string(call.names.size())));
    call.statements.push_back(
        {"tensor", {DType::Float64, input.sizes().vec(), data}, {{"requires_grad", true}}, {leaf}});
    call.statements.push_back({"clone", {leaf}, {}, {call.returns.back()}});
  }
  program.calls = {call};
  program.after.reset();
  for (Statement& statement : program.fn.statements) statement.scope = {};
  return program;
}

RC_GTEST_PROP(Derivatives, MatchFiniteDifferences, ()) {
  Policy policy({}, {.denied_operators = hiding_operators(),
                     .allowed_dtypes = {"float64", "bool"},
                     .gradients = 1,
                     .constructs = 0});
  policy.inexact = 0.5;
  const Case program = without_hidden_writes(*valid_cases(policy));
  // Eager takes out= in grad mode only where autograd does not hear of it.
  RC_PRE(std::ranges::none_of(program.fn.statements,
                              [](const Statement& s) { return s.keyword("out") != nullptr; }));
  // It records all items of a list before it writes any, which is no derivative where they alias.
  RC_PRE(std::ranges::none_of(program.fn.statements, [](const Statement& s) {
    return s.op.starts_with("_foreach_") && s.arguments[0].items.size() > 1;
  }));
  const oracle::Reference reference = oracle::observe_reference(program);
  RC_PRE(reference.invalid.empty());
  // Autograd lets nobody use a multi-output view whose base has been written.
  RC_PRE(std::ranges::all_of(reference.run[0].tensors,
                             [](const auto& t) { return !t.present || t.is_leaf.has_value(); }));
  std::optional<std::pair<double, double>> both;
  try {
    both = slopes(program, {});
  } catch (const Refusal& refusal) {
    RC_DISCARD(refusal.what());
  }
  RC_PRE(both.has_value());
  RC_LOG() << both->first << " against " << both->second;
  RC_ASSERT(are_close(*both));
}

TEST(Derivatives, FiniteDifferencesCatchAWrongRule) {
  const Case program = parse_case(
      "stridefuzz case 1\nfn(a):\nb = sin(a)\nreturn b\ncall:\nx = tensor(float64, [3])\nreturn x");
  const auto identity = [](engine::Analysis& analysis) {
    for (engine::GradNode& node : analysis.tracer.history)
      node.derivative = [](engine::BackwardStep& step, std::size_t) { return step.grads[0]; };
  };
  EXPECT_TRUE(are_close(slopes(program, {}).value()));
  EXPECT_FALSE(are_close(slopes(program, {.on_analysis = identity}).value()));
}

}  // namespace
}  // namespace stridefuzz::fuzzers
