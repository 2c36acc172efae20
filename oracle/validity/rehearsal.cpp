#include "oracle/validity/rehearsal.h"

#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <numeric>

#include "oracle/eager/tensors.h"
#include "oracle/validity/hazards.h"
#include "oracle/validity/validity.h"
#include "support/activity.h"

namespace stridefuzz::oracle {
namespace {

bool is_writable_in_grad_mode(const at::Tensor& tensor) {
  if (!tensor.requires_grad()) return true;
  if (!tensor.is_view()) return !tensor.is_leaf();
  return torch::autograd::impl::get_view_autograd_meta(tensor)->get_creation_meta() ==
             torch::autograd::CreationMeta::DEFAULT &&
         !tensor._base().is_leaf();
}

}  // namespace

std::int64_t TensorInfo::elements() const {
  return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

PlainRun::PlainRun(const Case& program) {
  try {
    const Tensors arguments = Frame().run(program.calls[0]);
    Frame(arguments).run(program.fn);
    for (const at::Tensor& argument : arguments) sizes.push_back(argument.sizes().vec());
  } catch (const std::exception& raised) {
    error = message_of(raised);
    if (error.empty()) error = "an error without a message";
  }
}

struct Rehearsal::State {
  Validity validity;
  Frame frame{{}, &validity};
  Tensors arguments;
  InvalidCode invalid_code = InvalidCode::None;
};

Rehearsal::Rehearsal() : state_(std::make_unique<State>()) {}
Rehearsal::~Rehearsal() = default;
Rehearsal::Rehearsal(Rehearsal&&) noexcept = default;
Rehearsal& Rehearsal::operator=(Rehearsal&&) noexcept = default;

std::optional<std::size_t> Rehearsal::execute(const Statement& statement, bool keep, Helpers helpers) {
  try {
    return state_->frame.execute(statement, keep, helpers);
  } catch (const EnvironmentError&) {
    throw;
  } catch (const std::exception& error) {
    state_->invalid_code = invalid_code_in(error);
    return std::nullopt;
  }
}

InvalidCode Rehearsal::invalid_code() const { return state_->invalid_code; }

bool Rehearsal::execute(const Block& block) {
  return std::ranges::all_of(block.statements, [&](const Statement& statement) {
    const std::optional<std::size_t> results = execute(statement, !statement.results.empty(), block.helpers);
    return results && (statement.results.empty() || results == statement.results.size());
  });
}

bool Rehearsal::enter_fn(const std::vector<Var>& arguments, const Block& fn) {
  state_->arguments = state_->frame.tensors(arguments);
  state_->validity.enter_fn(state_->arguments, false);
  state_->frame = Frame(state_->arguments, &state_->validity);
  try {
    state_->frame.enter(fn);
    return true;
  } catch (const EnvironmentError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

bool Rehearsal::backward_runs(const std::vector<Var>& outputs) {
  if (state_->validity.has_freed_what_may_be_saved()) return true;  // `after` may yet fill it again.
  Tensors roots = state_->frame.tensors(outputs);
  for (const at::Tensor& argument : state_->arguments) {
    roots.push_back(argument);
    if (argument.is_view()) roots.emplace_back(argument._base());
  }
  std::erase_if(roots, [](const at::Tensor& root) { return !has_grad_fn(root).value_or(false); });
  Tensors tangents;
  for (const at::Tensor& root : roots) tangents.push_back(root.new_ones(root.sizes()));
  try {
    const EagerScope eager;
    if (!roots.empty()) torch::autograd::backward(roots, tangents, /*retain_graph=*/true);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void Rehearsal::enter_after(const std::vector<Var>& outputs) {
  Tensors parameters = state_->arguments;
  for (const at::Tensor& output : state_->frame.tensors(outputs)) parameters.push_back(output);
  state_->frame = Frame(parameters, &state_->validity);
}

std::optional<TensorInfo> Rehearsal::tensor(Var var) const {
  const c10::IValue& value = state_->frame[var];
  if (!value.isTensor() || !value.toTensor().defined()) return std::nullopt;
  const at::Tensor& real = value.toTensor();
  return TensorInfo{.dtype = dtype_of(real.scalar_type()),
                    .sizes = real.sizes().vec(),
                    .strides = real.strides().vec(),
                    .offset = real.storage_offset(),
                    .storage = storage_id(real),
                    .object = real.unsafeGetTensorImpl(),
                    .is_view = real.is_view(),
                    .requires_grad = real.requires_grad(),
                    .overlaps_itself = overlaps_itself(real),
                    .is_writable_in_grad_mode = is_writable_in_grad_mode(real),
                    .is_freed = !is_within_its_storage(real)};
}

std::optional<std::int64_t> Rehearsal::integer(Var var) const {
  const c10::IValue& value = state_->frame[var];
  return value.isInt() ? std::optional(value.toInt()) : std::nullopt;
}

bool Rehearsal::has_rounded() const { return state_->validity.errors().has_rounded(); }
bool Rehearsal::has_wide_bounds() const { return state_->validity.errors().has_wide_bounds(); }
bool Rehearsal::depends_on_layout() const { return !state_->validity.layout_dependence.empty(); }

}  // namespace stridefuzz::oracle
