#include "oracle/eager/frame.h"

#include <ATen/ScalarOps.h>
#include <ATen/core/List.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>

#include "oracle/eager/autocast.h"
#include "oracle/eager/configure.h"
#include "oracle/eager/helper_run.h"
#include "oracle/eager/initial_data.h"
#include "oracle/eager/tensors.h"
#include "support/activity.h"
#include "support/errors.h"

namespace stridefuzz::oracle {
namespace {

using Kind = Expr::Kind;
using Type = Schema::Type;

std::int64_t integer_arithmetic(Kind kind, std::int64_t a, std::int64_t b) {
  if (kind == Kind::Min || kind == Kind::Max) return kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  __int128_t exact = a;
  if (kind == Kind::FloorDivide || kind == Kind::Modulo) {
    if (b == 0) throw Error("an integer is divided by zero");
    const __int128_t remainder = (exact % b + b) % b;  // With the sign of the divisor, as in Python.
    exact = kind == Kind::Modulo ? remainder : (exact - remainder) / b;
  } else {
    exact = kind == Kind::Add ? exact + b : kind == Kind::Subtract ? exact - b : exact * b;
  }
  if (exact != static_cast<std::int64_t>(exact)) throw Error("integer arithmetic overflows");
  return static_cast<std::int64_t>(exact);
}

c10::MemoryFormat memory_format_named(const std::string& word) {
  if (word == "channels_last") return c10::MemoryFormat::ChannelsLast;
  if (word == "channels_last_3d") return c10::MemoryFormat::ChannelsLast3d;
  return word == "preserve_format" ? c10::MemoryFormat::Preserve : c10::MemoryFormat::Contiguous;
}

c10::TypePtr item_type(const Schema::Slot& slot) {
  switch (slot.type) {
    case Type::Tensor:
      // LibTorch knows a list of optional tensors by this very object, and not by an equal type.
      return slot.optional_items ? c10::TypePtr(c10::getTypePtr<std::optional<at::Tensor>>())
                                 : c10::TensorType::get();
    case Type::Int: return c10::IntType::get();
    case Type::Float: return c10::FloatType::get();
    case Type::Bool: return c10::BoolType::get();
    case Type::String: return c10::StringType::get();
    default: return c10::NumberType::get();
  }
}

/// Puts version counters back as they were, also when the statement throws.
class PreservedVersions {
 public:
  explicit PreservedVersions(const Tensors& tensors) {
    for (const at::Tensor& tensor : tensors)
      saved_.emplace_back(torch::autograd::impl::version_counter(tensor), tensor._version());
  }
  ~PreservedVersions() {  // NOLINT(bugprone-exception-escape): only inference tensors make set_version throw.
    for (auto& [counter, version] : saved_) counter.set_version(version);
  }
  PreservedVersions(const PreservedVersions&) = delete;
  PreservedVersions& operator=(const PreservedVersions&) = delete;

 private:
  std::vector<std::pair<c10::VariableVersion, std::int64_t>> saved_;
};

void abort_if_any_is_overrun(c10::ArrayRef<c10::IValue> values) {
  for (const c10::IValue& value : values) {
    if (value.isList()) abort_if_any_is_overrun(value.toListRef());
    if (value.isTensor() && value.toTensor().defined() && value.toTensor().has_storage())
      abort_if_overrun(value.toTensor()
                           .unsafeGetTensorImpl()
                           ->unsafe_storage()
                           .unsafeGetStorageImpl()
                           ->_mutable_data_ptr_no_checks());
  }
}

Stack flattened(Stack values) {
  if (std::ranges::none_of(values, &c10::IValue::isList)) return values;
  Stack items;
  for (const c10::IValue& value : values)
    std::ranges::copy(value.isList() ? value.toListRef() : c10::ArrayRef(value), std::back_inserter(items));
  return items;
}

/// A wrapper passes operators on to its inner tensor, and nothing else.
void check_wrappable(const Block& fn, const Stack& arguments) {
  const auto reaches_past_operators = [](const Statement& statement) {
    const Operator* op = find_operator(statement.op);
    return op == nullptr || op->changes_metadata || op->schema.depends_on_data ||
           runs_helpers(statement.op) || statement.op == "data" || statement.keyword("out") != nullptr;
  };
  const auto requires_grad = [](const c10::IValue& argument) { return argument.toTensor().requires_grad(); };
  if (!fn.passing.empty() || std::ranges::any_of(arguments, requires_grad) ||
      std::ranges::any_of(fn.statements, reaches_past_operators))
    throw IllDefined(InvalidCode::Restriction,
                     "a wrapper subclass allows only plain operators, on arguments without gradients");
}

}  // namespace

Frame::Frame(const Tensors& parameters, Watcher* watcher)
    : values_(parameters.begin(), parameters.end()), watcher_(watcher) {
  configure_libtorch();
}

c10::IValue Frame::evaluate(const Expr& expr) const {
  switch (expr.kind) {
    case Kind::Bool: return expr.integer != 0;
    case Kind::Int: return expr.integer;
    case Kind::Float: return expr.real;
    case Kind::Variable: return (*this)[expr.var()];
    default: break;
  }
  if (expr.kind < Kind::Complex) throw Error("expected a number");
  const c10::IValue a = evaluate(expr.items[0]);
  const c10::IValue b = evaluate(expr.items[1]);
  if (expr.kind == Kind::Complex)
    return c10::complex<double>(a.toScalar().toDouble(), b.toScalar().toDouble());
  if (!a.isInt() || !b.isInt()) throw Error("arithmetic in an argument is on integers only");
  return integer_arithmetic(expr.kind, a.toInt(), b.toInt());
}

c10::IValue Frame::convert_item(Type type, const Expr& expr) const {
  if (expr.kind == Kind::None) return {};
  switch (type) {
    case Type::String: return expr.text;
    case Type::DType: return scalar_type_of(dtype_named(expr.text).value_or(DType::Float32));
    case Type::Layout: return c10::kStrided;
    case Type::MemoryFormat: return memory_format_named(expr.text);
    case Type::Device: return c10::Device(c10::kCPU);
    default: break;
  }
  c10::IValue value = evaluate(expr);
  if (type == Type::Tensor)
    return value.isTensor() ? value : at::native::wrapped_scalar_tensor(value.toScalar());
  if ((type == Type::Storage) != value.isTensor())
    throw Error("expected {}", value.isTensor() ? "a number, not a tensor" : "a tensor");
  if (type == Type::Storage) return value.toTensor().storage();
  if (type == Type::Int && !value.isInt() && !value.isBool()) throw Error("expected an integer");
  if (type == Type::Int) return value.toScalar().toLong();
  if (type == Type::Float) return value.toScalar().toDouble();
  return type == Type::Bool ? value.toScalar().toBool() : value;
}

c10::IValue Frame::convert(const Schema::Slot& slot, const Expr& expr) const {
  if (!slot.list || expr.kind == Kind::None) return convert_item(slot.type, expr);
  c10::impl::GenericList list(item_type(slot));
  if (expr.kind != Kind::List) list.resize(slot.fixed_length, convert_item(slot.type, expr));
  if (expr.kind == Kind::List) {
    list.reserve(expr.items.size());
    for (const Expr& item : expr.items) {
      if (slot.type == Type::Tensor && item.kind != Kind::None && !evaluate(item).isTensor())
        throw Error("'{}' must hold tensors, not numbers", slot.name);
      list.push_back(convert_item(slot.type, item));
    }
  }
  return list;
}

Stack Frame::call(const Operator& op, Stack stack, const Scope& scope) {
  const Stack arguments = watcher_ != nullptr ? stack : Stack();
  if (watcher_ != nullptr) watcher_->before(op, arguments);
  {
    const c10::AutoGradMode mode(!scope.no_grad && !no_grad_);
    const PreservedVersions preserved(tensors(scope.preserved));
    const Autocast autocast(autocast_);
    const EagerScope eager;
    const auto check_bounds = c10::make_scope_exit([&] { abort_if_any_is_overrun(arguments); });
    watcher_ != nullptr ? watcher_->call(op, stack) : op.call(stack);
    abort_if_any_is_overrun(stack);
  }
  Stack results = flattened(std::move(stack));
  if (watcher_ != nullptr) watcher_->after(op, arguments, results);
  return results;
}

Stack Frame::run_operator(const Statement& statement, const Operator& op) {
  const std::vector<const Expr*> given = op.schema.bind(statement);
  Stack stack;
  stack.reserve(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Schema::Slot& slot = op.schema.arguments[i];
    stack.push_back(given[i] != nullptr ? convert(slot, *given[i]) : op.defaults[i]);
    if (stack.back().isTensor() && stack.back().toTensor().unsafeGetTensorImpl()->is_wrapped_number() &&
        !op.takes_number_for(slot)) {
      throw Error("'{}' must be a tensor, not a number", slot.name);
    }
    if (statement.op == "tensor" && slot.name == "start" && stack.back().isNone())
      stack.back() = default_start(tensors_made_);
  }
  if (statement.op == "tensor") ++tensors_made_;
  if (statement.op == "rebind") return {stack[1]};
  if (!op.call) throw Error("there is no earlier call to keep state from");
  return call(op, std::move(stack), statement.scope);
}

std::size_t Frame::execute(const Statement& statement, bool keep, Helpers helpers) {
  const Operator* op = find_operator(statement.op);
  if (op == nullptr) throw Error("unknown operator '{}'", statement.op);
  Stack results =
      runs_helpers(statement.op) ? HelperRun(*this, statement, helpers).run() : run_operator(statement, *op);
  if (keep) std::ranges::move(results, std::back_inserter(values_));
  return results.size();
}

void Frame::enter(const Block& block) {
  if (block.context == Context::Subclass) check_wrappable(block, values_);
  no_grad_ = block.context == Context::NoGrad || block.context == Context::InferenceMode;
  autocast_ = block.context == Context::Autocast;
  for (std::size_t i = 0; i < block.passing.size(); ++i) {
    const at::Tensor given = values_.at(i).toTensor();
    if (block.passing[i] == Passing::Parameter && (given.is_view() || !given.is_leaf()))
      throw IllDefined(InvalidCode::Restriction, "the @parameter '{}' is a view, or has a history",
                       block.names[i]);
    if (block.passing[i] != Passing::Number) continue;
    if (given.dim() > 0 || given.requires_grad() || given.is_complex() || given.scalar_type() == at::kBool)
      throw Error("the @number '{}' needs one integer or real number", block.names[i]);
    values_[i] = call(*find_operator("item"), {given}, {})[0];
  }
}

Tensors Frame::run(const Block& block, const Tensors& earlier) {
  enter(block);
  return run_statements(block, block.helpers, earlier);
}

Tensors Frame::run_statements(const Block& block, Helpers helpers, const Tensors& earlier) {
  values_.reserve(block.names.size());
  for (const Statement& statement : block.statements) {
    current_ = &statement;
    if (statement.op == "kept" && !earlier.empty()) {
      const at::Tensor& state =
          earlier.at(std::ranges::find(block.returns, statement.results.at(0)) - block.returns.begin());
      if (has_grad_fn(state).value_or(true))
        throw IllDefined(InvalidCode::Restriction,
                         "the state has a history, which the last backward has freed");
      values_.emplace_back(state);
      continue;
    }
    const std::size_t named = statement.results.size();
    const std::size_t count = execute(statement, named > 0, helpers);
    if (named > 0 && count != named) throw Error("it has {} results, not {}", count, named);
  }
  current_ = nullptr;
  return tensors(block.returns);
}

Tensors Frame::tensors(const std::vector<Var>& vars) const {
  Tensors found;
  found.reserve(vars.size());
  for (const Var var : vars) {
    if (!(*this)[var].isTensor() || !(*this)[var].toTensor().defined())
      throw Error("only tensors can be returned or preserved");
    found.push_back((*this)[var].toTensor());
  }
  return found;
}

Tensors state_before_call(const Case& program, std::size_t index, Watcher* watcher) {
  std::size_t first = index;
  while (first > 0 && keeps_state(program.calls[first])) --first;
  Tensors arguments;
  for (; first < index; ++first) {
    Tensors handles = arguments = Frame({}, watcher).run(program.calls[first], arguments);
    const auto fn = [&] {
      std::ranges::copy(Frame(arguments, watcher).run(program.fn), std::back_inserter(handles));
    };
    watcher != nullptr ? watcher->replay(fn) : fn();
    if (program.after) Frame(handles, watcher).run(*program.after);
  }
  return arguments;
}

Tensors arguments_of_call(const Case& program, std::size_t index) {
  return Frame().run(program.calls[index], state_before_call(program, index));
}

}  // namespace stridefuzz::oracle
