#include "engine/runtime/view_info.h"

#include <ATen/ops/_conj.h>
#include <ATen/ops/_neg_view.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include "engine/runtime/tensors.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

using RealStep = std::function<at::Tensor(const at::Tensor&)>;

RealStep real_step(const ViewStep& step, const Valuation& values) {
  if (const auto* layout = std::get_if<Layout>(&step)) {
    return [sizes = evaluate(layout->sizes, values), strides = evaluate(layout->strides, values),
            offset = values(layout->offset)](const at::Tensor& tensor) {
      return tensor.as_strided(sizes, strides, offset);
    };
  }
  if (const auto* signs = std::get_if<Signs>(&step)) {
    return [flips = *signs](const at::Tensor& tensor) {
      const at::Tensor conjugated = flips.is_conj ? at::_conj(tensor) : tensor;
      return flips.is_neg ? at::_neg_view(conjugated) : conjugated;
    };
  }
  return [](const at::Tensor& tensor) {
    return tensor.is_complex() ? at::view_as_real(tensor) : at::view_as_complex(tensor);
  };
}

class Replay : public torch::autograd::ViewFunc {
 public:
  at::Tensor operator()(const at::Tensor& base) const override {
    at::Tensor view = base;
    for (const RealStep& step : steps) view = step(view);
    return view;
  }

  std::unique_ptr<ViewFunc> clone_and_set(std::optional<std::vector<c10::SymInt>> /*sizes*/,
                                          std::optional<std::vector<at::Tensor>> /*tensors*/) const override {
    return std::make_unique<Replay>(*this);
  }

  std::vector<RealStep> steps;
};

}  // namespace

torch::autograd::ViewInfo view_info(const at::Tensor& base, const ViewReplay& replay,
                                    const Valuation& values) {
  if (replay.empty()) return {base, nullptr, nullptr};
  auto function = std::make_unique<Replay>();
  for (const ViewStep& step : replay) function->steps.push_back(real_step(step, values));
  return {base, std::move(function),
          [](const at::Tensor&) -> at::Tensor { throw Refusal("the engine inverts no view"); }};
}

}  // namespace stridefuzz::engine
