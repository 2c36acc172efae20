#include "oracle/observe/distances.h"

#include <ATen/ops/empty.h>

#include "oracle/eager/tensors.h"
#include "oracle/observe/observe.h"
#include "oracle/validity/hazards.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::size_t kFewestStatements = 50;

/// With all of its storage, and its layout in that.
at::Tensor in_float64(const at::Tensor& tensor) {
  const at::Tensor wide = at::empty({0}, tensor.options()).set_(tensor.storage()).to(at::kDouble);
  wide.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return wide.set_requires_grad(tensor.requires_grad());
}

class InFloat64 : public Watcher {
 public:
  void before(const Operator& op, const Stack& arguments) override { check_before_running(op, arguments); }

  void call(const Operator& op, Stack& stack) override {
    // A case's data is rounded to its own dtype first.
    for (std::size_t i = 0; i < stack.size() && op.family != "tensor"; ++i) {
      const bool is_a_dtype = op.schema.arguments[i].type == Schema::Type::DType && !stack[i].isNone();
      if (is_a_dtype && c10::isFloatingType(stack[i].toScalarType())) stack[i] = at::kDouble;
    }
    op.call(stack);
    for (c10::IValue& result : stack) {
      if (!result.isTensor() || !result.toTensor().defined()) continue;
      const at::Tensor tensor = result.toTensor();
      if (tensor.is_floating_point() && tensor.scalar_type() != at::kDouble) result = in_float64(tensor);
    }
  }

  void after(const Operator& /*op*/, const Stack& /*arguments*/, const Stack& /*results*/) override {}
};

double distance_between(const Elements& eager, const Elements& precise) {
  double squares = 0;
  for (std::size_t i = 0; i < eager.size(); ++i) {
    if (eager.has_a_right_value(i)) squares += std::norm(eager[i] - precise[i]);
  }
  return std::isfinite(squares) ? std::sqrt(squares) : INFINITY;
}

}  // namespace

void limit_distances(const Case& program, Reference& reference) {
  const Features& features = reference.features;
  // In float64 these would be other programs.
  if (program.fn.statements.size() < kFewestStatements || !features.has(Feature::Inexact) ||
      features.has(Feature::SeveralDtypes) || features.has(Feature::Complex))
    return;
  InFloat64 widening;
  const auto fn = [&](const Tensors& arguments) { return Frame(arguments, &widening).run(program.fn); };
  Run precise;
  try {
    precise = observe(program, fn, reference, &widening);
  } catch (const IllDefined&) {
    return;
  }
  for_each_elements(reference.run, precise, [](Elements& eager, const Elements* wide) {
    if (wide != nullptr && wide->size() == eager.size() && !eager.tolerance.empty())
      eager.distance = kTimesEagersError * distance_between(eager, *wide);
  });
}

}  // namespace stridefuzz::oracle
