#include "engine/runtime/view_info.h"

#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include "engine/runtime/tensors.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

struct Strides {
  Ints sizes;
  Ints strides;
  std::int64_t offset;
};

class Replay : public torch::autograd::ViewFunc {
 public:
  at::Tensor operator()(const at::Tensor& base) const override {
    at::Tensor view = base;
    for (const std::optional<Strides>& step : steps) {
      view = step                ? view.as_strided(step->sizes, step->strides, step->offset)
             : view.is_complex() ? at::view_as_real(view)
                                 : at::view_as_complex(view);
    }
    return view;
  }

  std::unique_ptr<ViewFunc> clone_and_set(std::optional<std::vector<c10::SymInt>> /*sizes*/,
                                          std::optional<std::vector<at::Tensor>> /*tensors*/) const override {
    return std::make_unique<Replay>(*this);
  }

  std::vector<std::optional<Strides>> steps;
};

}  // namespace

torch::autograd::ViewInfo view_info(const at::Tensor& base, const ViewReplay& replay,
                                    const Valuation& values) {
  if (replay.empty()) return {base, nullptr, nullptr};
  auto function = std::make_unique<Replay>();
  for (const std::optional<Layout>& step : replay) {
    function->steps.push_back(
        step ? std::optional(Strides{evaluate(step->sizes, values), evaluate(step->strides, values),
                                     values(step->offset)})
             : std::nullopt);
  }
  return {base, std::move(function),
          [](const at::Tensor&) -> at::Tensor { throw Refusal("the engine inverts no view"); }};
}

}  // namespace stridefuzz::engine
