#include "oracle/eager/helper_run.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "corpus/format/limits.h"
#include "oracle/eager/construct_rules.h"
#include "oracle/eager/tensors.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::size_t kNoArgument = SIZE_MAX;

bool have_one_layout(const at::Tensor& a, const at::Tensor& b) {
  return a.scalar_type() == b.scalar_type() && a.sizes() == b.sizes() && a.strides() == b.strides();
}

bool can_be_merged(const at::Tensor& a, const at::Tensor& b) {
  if (have_one_layout(a, b)) return a.is_non_overlapping_and_dense();
  return a.scalar_type() == b.scalar_type() && a.dim() == b.dim() && a.sizes() != b.sizes() &&
         a.is_contiguous() && b.is_contiguous();
}

bool requires_grad(const c10::IValue& value) { return value.isTensor() && value.toTensor().requires_grad(); }

bool is_differentiable(const c10::IValue& value) {
  return value.isTensor() && (value.toTensor().is_floating_point() || value.toTensor().is_complex());
}

std::vector<Ints> sizes_of(const Stack& values) {
  std::vector<Ints> sizes;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) sizes.push_back(value.toTensor().sizes().vec());
  }
  return sizes;
}

Stack joined(const Tensors& first, const Stack& second) {
  Stack all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  return all;
}

/// Each lane has one element of each tensor, and no other lane may have that too.
bool can_be_a_kernels(const Stack& operands) {
  if (operands.empty() || !std::ranges::all_of(operands, &c10::IValue::isTensor)) return false;
  const at::Tensor first = operands[0].toTensor();
  std::map<std::pair<const void*, std::int64_t>, std::size_t> lanes;  // By storage and address.
  for (const c10::IValue& operand : operands) {
    const at::Tensor& tensor = operand.toTensor();
    if (tensor.sizes() != first.sizes() || tensor.scalar_type() != first.scalar_type() || is_lazy(tensor))
      return false;
    const Ints addresses = addresses_of(tensor);
    for (std::size_t lane = 0; lane < addresses.size(); ++lane) {
      if (lanes.try_emplace({storage_id(tensor), addresses[lane]}, lane).first->second != lane) return false;
    }
  }
  return first.numel() > 0 && first.dim() <= 3 && first.element_size() >= 4 && !first.is_complex();
}

}  // namespace

HelperRun::HelperRun(Frame& frame, const Statement& statement, Helpers helpers)
    : frame_(frame),
      statement_(statement),
      given_(statement.arguments),
      helpers_(helpers),
      no_grad_(frame.no_grad_ || statement.scope.no_grad) {}

Stack HelperRun::run() {
  find_schema(statement_.op)->bind(statement_);
  check_use_of_helpers(statement_, helpers_);
  const std::string& op = statement_.op;
  if (op == "invoke") return joined(invoke(), {});
  if (op == "cond") return joined(cond(), {});
  if (op == "while_loop") return joined(while_loop(), {});
  if (op == "func_grad") return {func_grad()};
  if (op == "scan")
    return joined(over_rows(tensor_of(given_[1]), tensor_of(given_[2]), rules_for_control_flow(kNoArgument)),
                  {});
  return joined(over_rows({}, tensor_of(given_[1]),
                          {.is_one_graph = true, .results_may_alias = false, .first_writable = kNoArgument}),
                {});
}

void HelperRun::refuse(std::string_view what) const {
  const std::string_view wrapper = annotation_of(statement_, "as");
  throw IllDefined(InvalidCode::Restriction, "{} does not allow {}",
                   statement_.op == "invoke" ? wrapper : statement_.op, what);
}

Stack HelperRun::values_of(const Expr& list) const {
  Stack values;
  for (const Expr& item : list.items) values.push_back(frame_.evaluate(item));
  return values;
}

at::Tensor HelperRun::tensor_of(const Expr& expr) const {
  const c10::IValue value = frame_.evaluate(expr);
  if (!value.isTensor()) throw Error("expected a tensor");
  return value.toTensor();
}

at::Tensor HelperRun::apply(std::string_view op, Stack arguments) {
  const Operator& found = *find_operator(op);
  arguments.insert(arguments.end(), found.defaults.begin() + std::ssize(arguments), found.defaults.end());
  return frame_.call(found, std::move(arguments), statement_.scope)[0].toTensor();
}

bool HelperRun::is_true(const at::Tensor& predicate) {
  if (predicate.dim() > 0 || predicate.scalar_type() != at::kBool)
    throw Error("a predicate is a bool of rank 0");
  return frame_.call(*find_operator("item"), {predicate}, {})[0].toBool();
}

void HelperRun::check_arguments(std::size_t helper, const Stack& arguments, const Rules& rules) const {
  std::unordered_map<const void*, const void*> objects;  // By storage.
  for (const c10::IValue& argument : arguments) {
    if (!argument.isTensor() && !rules.takes_numbers) refuse("a number as an argument");
    if (!argument.isTensor() || rules.arguments_may_alias) continue;
    const void* object = argument.toTensor().unsafeGetTensorImpl();
    if (objects.try_emplace(storage_id(argument.toTensor()), object).first->second != object)
      refuse("two arguments on one storage");
  }
  if (!rules.is_one_graph) return;
  const HelperEffects effects = effects_of(helpers_, helper);
  if (effects.breaks_the_graph) refuse("a graph break");
  if (effects.depends_on_data) refuse("a size or a number that depends on data");
  if (effects.relayouts) refuse("a change to the layout of an argument");
  for (std::size_t i = 0; i < std::min(rules.first_writable, effects.writes.size()); ++i) {
    if (effects.writes[i]) refuse("a write to that argument");
  }
}

Tensors HelperRun::run_helper(const Expr& name, const Stack& arguments, const Rules& rules) {
  if (++frame_.helper_runs_ > limits::kHelperRuns)
    throw IllDefined(InvalidCode::Limit, "past the limit of {} runs of helpers in one call",
                     limits::kHelperRuns);
  const std::size_t index = index_of_helper(helpers_, name.text);
  check_arguments(index, arguments, rules);

  Frame inner({}, frame_.watcher_);
  inner.values_ = arguments;
  inner.no_grad_ = no_grad_;
  inner.autocast_ = frame_.autocast_;
  inner.helper_runs_ = frame_.helper_runs_;
  const std::vector<Ints> sizes = sizes_of(arguments);
  const Tensors results = inner.run_statements(helpers_[index], helpers_.first(index), {});
  frame_.helper_runs_ = inner.helper_runs_;
  // Only running it shows whether an out= resizes.
  if (rules.is_one_graph && sizes_of(arguments) != sizes) refuse("a change to the layout of an argument");

  Stack seen = arguments;
  for (const at::Tensor& result : results) {
    const auto aliases = [&](const c10::IValue& other) {
      return other.isTensor() && other.toTensor().is_alias_of(result);
    };
    if (!rules.results_may_alias && std::ranges::any_of(seen, aliases))
      refuse("a result on the storage of an argument or of another result");
    seen.emplace_back(result);
  }
  return results;
}

Tensors HelperRun::try_helper(const Expr& name, Stack arguments, const Rules& rules) {
  const std::size_t index = index_of_helper(helpers_, name.text);
  check_arguments(index, arguments, rules);
  const std::vector<bool> writes = effects_of(helpers_, index).writes;
  for (std::size_t i = 0; i < writes.size(); ++i) {
    if (writes[i]) arguments[i] = apply("clone", {arguments[i]});
  }
  return run_helper(name, arguments, rules);
}

HelperRun::Rules HelperRun::rules_for_invoke(const Stack& operands) const {
  const bool has_gradients = !no_grad_ && std::ranges::any_of(operands, requires_grad);
  switch (wrapper_of(statement_)) {
    case Wrapper::Checkpoint:  // Its backward runs the helper again.
      return {.is_one_graph = true, .first_writable = has_gradients ? kNoArgument : 0};
    case Wrapper::NestedCompileRegion:
      return {.is_one_graph = true, .arguments_may_alias = false, .results_may_alias = false};
    case Wrapper::AutogradFunction: {
      if (!std::ranges::all_of(operands, is_differentiable)) refuse("an argument that has no gradient");
      const HelperEffects effects = effects_of(helpers_, index_of_helper(helpers_, given_[0].text));
      return {.is_one_graph = true, .arguments_may_alias = std::ranges::count(effects.writes, true) == 0};
    }
    case Wrapper::CustomOp:
      if (has_gradients) refuse("a gradient");
      return {.takes_numbers = false, .is_one_graph = true, .results_may_alias = false};
    case Wrapper::TritonKernel:
      if (has_gradients) refuse("a gradient");
      if (!can_be_a_kernels(operands))
        refuse(
            "tensors that are empty, overlap in part, have more than 3 dims, or are not alike and of 32 or "
            "64 bits");
      return {.takes_numbers = false, .is_one_graph = true};
    default: return {};
  }
}

HelperRun::Rules HelperRun::rules_for_control_flow(std::size_t first_writable) const {
  return {.takes_numbers = false,
          .is_one_graph = true,
          .arguments_may_alias = false,
          .results_may_alias = false,
          .first_writable = no_grad_ ? first_writable : kNoArgument};
}

Tensors HelperRun::invoke() {
  const Stack operands = values_of(given_[1]);
  const Tensors results = run_helper(given_[0], operands, rules_for_invoke(operands));
  const Wrapper wrapper = wrapper_of(statement_);
  if (wrapper == Wrapper::CustomOp && std::ranges::any_of(results, requires_grad)) refuse("a gradient");
  if (wrapper == Wrapper::AutogradFunction && !std::ranges::all_of(results, is_differentiable))
    refuse("a result that has no gradient");
  return results;
}

Tensors HelperRun::cond() {
  const Stack operands = values_of(given_[3]);
  const Rules rules = rules_for_control_flow(0);
  const bool holds = is_true(tensor_of(given_[0]));
  const Tensors others = try_helper(given_[holds ? 2 : 1], operands, rules);
  const Tensors results = run_helper(given_[holds ? 1 : 2], operands, rules);
  if (!std::ranges::equal(results, others, can_be_merged))
    refuse("results with gaps, or whose dtypes or orders of strides differ between the branches");
  return results;
}

Tensors HelperRun::while_loop() {
  Tensors carried;
  for (const Expr& item : given_[2].items) carried.push_back(tensor_of(item));
  const Stack captured = values_of(given_[3]);
  const Rules rules = rules_for_control_flow(carried.size());
  const auto goes_on = [&] { return is_true(run_helper(given_[0], joined(carried, captured), rules)[0]); };
  const auto checked = [&](Tensors next) {
    if (!std::ranges::equal(next, carried, have_one_layout))
      refuse("a step that changes a dtype, a size or a stride");
    return next;
  };
  if (!goes_on()) {
    checked(try_helper(given_[1], joined(carried, captured), rules));
    for (at::Tensor& tensor : carried) tensor = apply("clone", {tensor});
    return carried;
  }
  do {
    carried = checked(run_helper(given_[1], joined(carried, captured), rules));
  } while (goes_on());
  return carried;
}

at::Tensor HelperRun::func_grad() {
  Stack operands = joined({tensor_of(given_[1])}, values_of(given_[2]));
  if (no_grad_ || std::ranges::any_of(operands, requires_grad)) refuse("no_grad, or a gradient from outside");
  if (!operands[0].toTensor().is_floating_point()) refuse("an input that is not real");
  operands[0] = apply("requires_grad_", {apply("detach", {operands[0]})});
  const at::Tensor result =
      run_helper(given_[0], operands, {.is_one_graph = true, .first_writable = kNoArgument})[0];
  if (!result.is_floating_point()) refuse("a result that is not real");
  return apply("grad_of", {result, operands[0]});
}

Tensors HelperRun::over_rows(at::Tensor carry, const at::Tensor& rows, const Rules& rules) {
  if (rows.dim() == 0) throw Error("'rows' needs a dim");
  const Stack captured = values_of(given_.back());
  const std::ptrdiff_t carries = carry.defined() ? 1 : 0;
  const auto step = [&](const at::Tensor& row) {
    Tensors results =
        run_helper(given_[0], joined(carries > 0 ? Tensors{carry, row} : Tensors{row}, captured), rules);
    if (carries > 0 && !have_one_layout(results[0], carry))
      refuse("a step that changes a dtype, a size or a stride");
    return results;
  };

  if (rows.size(0) == 0) {
    // A row of zeros shows what the results are like.
    Tensors results = step(apply("new_zeros", {rows, rows.sizes().slice(1)}));
    for (at::Tensor& result : results) {
      Ints sizes = result.sizes().vec();
      sizes.insert(sizes.begin(), 0);
      result = apply("new_zeros", {result, sizes});
    }
    if (carries > 0) results[0] = apply("clone", {carry});
    return results;
  }
  std::vector<Tensors> columns;
  for (std::int64_t row = 0; row < rows.size(0); ++row) {
    const Tensors results = step(apply("select.int", {rows, 0, row}));
    if (carries > 0) carry = results[0];
    columns.resize(results.size() - carries);
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i].push_back(results[i + carries]);
  }
  Tensors results(carries, carry);
  for (const Tensors& column : columns) results.push_back(apply("stack", {column}));
  return results;
}

}  // namespace stridefuzz::oracle
